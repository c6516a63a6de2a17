import * as vscode from "vscode";

import type { HeatMap, Level } from "./protocol";

// Translucent, to suit light and dark themes. Blue and orange suit colour-blind readers.
const COLOURS: Record<Level, string> = {
  "strongly for": "#2f81f773",
  for: "#2f81f72e",
  against: "#e8830c2e",
  "strongly against": "#e8830c73",
};

export class HeatMaps implements vscode.Disposable {
  private readonly maps = new Map<string, HeatMap>();
  private readonly styles = Object.entries(COLOURS).map(([level, backgroundColor]) => ({
    level,
    type: vscode.window.createTextEditorDecorationType({ backgroundColor }),
  }));
  private readonly listener = vscode.window.onDidChangeVisibleTextEditors(() => this.paint());

  update(map: HeatMap): void {
    if (map.tokens.length) {
      this.maps.set(map.uri, map);
    } else {
      this.maps.delete(map.uri);
    }
    this.paint();
  }

  clear(): void {
    this.maps.clear();
    this.paint();
  }

  private paint(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const map = this.maps.get(editor.document.uri.toString());
      const tokens = map?.version === editor.document.version ? map.tokens : [];
      for (const { level, type } of this.styles) {
        const ranges = tokens
          .filter((token) => token.level === level)
          .map(({ range: { start, end } }) => {
            return new vscode.Range(start.line, start.character, end.line, end.character);
          });
        editor.setDecorations(type, ranges);
      }
    }
  }

  dispose(): void {
    this.listener.dispose();
    this.styles.forEach(({ type }) => type.dispose());
  }
}
