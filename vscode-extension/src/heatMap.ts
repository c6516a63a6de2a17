import * as vscode from "vscode";

import type { HeatMap, Level } from "./protocol";

// Blue and orange suit colour-blind readers. Each has a colour, and an opacity on a light theme.
const COLOURS: Record<Level, [string, string]> = {
  "strongly for": ["#2f81f7", "73"],
  for: ["#2f81f7", "2e"],
  against: ["#e8830c", "2e"],
  "strongly against": ["#e8830c", "73"],
};

/** On a dark theme a tint would dim comments, so tokens are underlined. */
function decoration(level: string, [colour, opacity]: [string, string]) {
  const borderWidth = `0 0 ${level.startsWith("strongly") ? 3 : 1}px`;
  return vscode.window.createTextEditorDecorationType({
    light: { backgroundColor: colour + opacity },
    dark: { borderColor: colour, borderStyle: "solid", borderWidth },
  });
}

export class HeatMaps implements vscode.Disposable {
  private readonly maps = new Map<string, HeatMap>();
  private readonly styles = Object.entries(COLOURS).map(([level, colours]) => ({
    level,
    type: decoration(level, colours),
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
