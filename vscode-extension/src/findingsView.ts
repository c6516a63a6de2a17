import * as vscode from "vscode";

import type { FileFindings, Finding, HookResult, WorkspaceResult } from "./protocol";

class Row extends vscode.TreeItem {
  children: Row[] = [];
}

/** Flagged code by file, under the last hook result. An open buffer comes before its saved file. */
export class FindingsView implements vscode.TreeDataProvider<Row>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("provenance.findings", {
    treeDataProvider: this,
  });
  // A document can outlive its tab by minutes.
  private readonly listener = vscode.window.tabGroups.onDidChangeTabs(() => this.refresh());
  private readonly buffers = new Map<string, Finding[]>();
  private saved?: WorkspaceResult;
  private hook?: HookResult;
  private rows: Row[] = [];
  private wasRevealed = false;

  showBuffer({ uri, findings }: FileFindings): void {
    this.buffers.set(uri, findings);
    this.refresh();
  }

  closeBuffer(uri: string): void {
    this.buffers.delete(uri);
    this.refresh();
  }

  showWorkspace(result: WorkspaceResult): void {
    this.saved = result;
    this.refresh();
  }

  showHook(result: HookResult): void {
    this.hook = result;
    this.refresh();
  }

  /** Nothing keeps these true once their server has stopped. */
  clear(): void {
    this.buffers.clear();
    this.saved = undefined;
    this.refresh();
  }

  getTreeItem(row: Row): Row {
    return row;
  }

  getChildren(parent?: Row): Row[] {
    return parent ? parent.children : this.rows;
  }

  getParent(): undefined {
    return undefined; // Only top rows are revealed.
  }

  dispose(): void {
    [this.listener, this.view, this.changed].forEach((it) => it.dispose());
  }

  private refresh(): void {
    const files = [...this.findingsByPath()].filter(([, rows]) => rows.length);
    files.sort(([a], [b]) => a.localeCompare(b));
    this.rows = files.map(([path, rows]) => fileRow(path, rows));
    const verdicts = files.flatMap(([, rows]) => rows.map((row) => row.contextValue));
    const sure = verdicts.filter((verdict) => verdict === "watermarked").length;
    const counts = `${sure} watermarked, ${verdicts.length - sure} possible`;
    this.view.title = verdicts.length ? `Provenance (${verdicts.length})` : "Provenance";
    this.view.message = this.saved && `${counts}. ${this.saved.coverage}`;
    if (this.hook) {
      this.rows.unshift(hookRow(this.hook));
    }
    this.changed.fire();
    if (verdicts.length && !this.wasRevealed) {
      this.wasRevealed = true;
      this.view.reveal(this.rows[0]!, { select: false }).then(undefined, () => undefined);
    }
  }

  /** A notebook's cells have its path. */
  private findingsByPath(): Map<string, Row[]> {
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const inputs = tabs.map((tab) => tab.input as { uri?: vscode.Uri; modified?: vscode.Uri });
    const shown = new Set(inputs.map((input) => (input?.uri ?? input?.modified)?.path));
    const found = new Map<string, Row[]>();
    for (const [text, findings] of this.buffers) {
      const uri = vscode.Uri.parse(text);
      if (shown.has(uri.path)) {
        const rows = findings.map((finding) => findingRow(uri, finding));
        found.set(uri.path, [...(found.get(uri.path) ?? []), ...rows]);
      }
    }
    for (const file of this.saved?.files ?? []) {
      const uri = vscode.Uri.parse(file.uri);
      if (!found.has(uri.path)) {
        found.set(
          uri.path,
          file.findings.map((finding) => findingRow(uri, finding)),
        );
      }
    }
    return found;
  }
}

export async function openFinding(uri: vscode.Uri, { line, cell }: Finding): Promise<void> {
  if (cell) {
    uri = (await vscode.workspace.openNotebookDocument(uri)).cellAt(cell - 1).document.uri;
  }
  const selection = new vscode.Range(line, 0, line, 0);
  await vscode.commands.executeCommand("vscode.open", uri, { selection });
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

function fileRow(path: string, findings: Row[]): Row {
  const row = new Row(vscode.Uri.file(path), vscode.TreeItemCollapsibleState.Expanded);
  return Object.assign(row, {
    description: true,
    iconPath: vscode.ThemeIcon.File,
    children: findings,
  });
}

function findingRow(uri: vscode.Uri, finding: Finding): Row {
  const row = new Row(finding.message);
  row.contextValue = finding.verdict;
  row.iconPath = new vscode.ThemeIcon(finding.verdict === "watermarked" ? "info" : "question");
  row.command = { command: "provenance.openFinding", title: "Open", arguments: [uri, finding] };
  return row;
}
