import * as vscode from "vscode";

import type { FileFindings, Finding, HookResult, WorkspaceResult } from "./protocol";

class Row extends vscode.TreeItem {
  children: Row[] = [];
}

/** Flagged functions by file, from open editors and the last check, under the last hook result. */
export class FindingsView implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("provenance.findings", {
    treeDataProvider: this,
  });
  private readonly files = new Map<string, Finding[]>();
  private hook?: HookResult;

  showFile({ uri, findings }: FileFindings): void {
    const normal = vscode.Uri.parse(uri).toString();
    if (findings.length) {
      this.files.set(normal, findings);
    } else {
      this.files.delete(normal);
    }
    this.changed.fire();
  }

  showWorkspace({ files, summary }: WorkspaceResult): void {
    this.files.clear();
    this.view.message = summary;
    files.forEach((file) => this.showFile(file));
    this.changed.fire();
  }

  showHook(result: HookResult): void {
    this.hook = result;
    this.changed.fire();
  }

  getTreeItem(row: Row): Row {
    return row;
  }

  getChildren(parent?: Row): Row[] {
    if (parent) {
      return parent.children;
    }
    const files = [...this.files].sort(([a], [b]) => a.localeCompare(b));
    const rows = files.map(([uri, findings]) => fileRow(vscode.Uri.parse(uri), findings));
    return this.hook ? [hookRow(this.hook), ...rows] : rows;
  }

  dispose(): void {
    this.view.dispose();
    this.changed.dispose();
  }
}

export function describeHook({ flagged, complete }: HookResult): string {
  return `${flagged} flagged${complete ? "" : ", not all examined"}`;
}

function hookRow(result: HookResult): Row {
  const row = new Row(`Last commit hook: ${describeHook(result)}`);
  row.description = new Date(result.time).toLocaleString();
  row.iconPath = new vscode.ThemeIcon("git-commit");
  row.command = { command: "provenance.showHookResult", title: "Show" };
  return row;
}

function fileRow(uri: vscode.Uri, findings: Finding[]): Row {
  const row = new Row(uri, vscode.TreeItemCollapsibleState.Expanded);
  row.description = true;
  row.iconPath = vscode.ThemeIcon.File;
  row.children = findings.map(({ line, message, verdict }) => {
    const child = new Row(message);
    const selection = new vscode.Range(line, 0, line, 0);
    child.iconPath = new vscode.ThemeIcon(verdict === "watermarked" ? "info" : "question");
    child.command = { command: "vscode.open", title: "Open", arguments: [uri, { selection }] };
    return child;
  });
  return row;
}
