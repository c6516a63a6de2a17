import * as vscode from "vscode";

import type { Status } from "./protocol";

export type State = Status["state"] | "no-server";

const { Information, Warning, Error } = vscode.LanguageStatusSeverity;
const SHOW_LOG = { command: "provenance.showLog", title: "Show Log" };

const LOOKS: Record<State, [string, vscode.LanguageStatusSeverity, vscode.Command]> = {
  "no-profile": ["no profile", Information, SHOW_LOG],
  loading: ["loading", Information, SHOW_LOG],
  ready: ["ready", Information, SHOW_LOG],
  "no-key": ["no key", Warning, { command: "provenance.setKey", title: "Set Key" }],
  "no-model": ["no model", Warning, { command: "provenance.downloadModel", title: "Download" }],
  "no-server": ["no server", Warning, { command: "provenance.installServer", title: "Install" }],
  error: ["error", Error, SHOW_LOG],
};

/** Notifications and status items turn [text](command:...) into a link that runs a command. */
function withoutLinks(text: string): string {
  return text.replaceAll("](", "] (");
}

function remedy(state: State, faultyConfig?: string): vscode.Command {
  return faultyConfig
    ? { command: "vscode.open", title: "Open Config", arguments: [vscode.Uri.file(faultyConfig)] }
    : LOOKS[state][2];
}

export class StatusItem implements vscode.Disposable {
  private readonly item = vscode.languages.createLanguageStatusItem("provenance", {
    language: "python",
  });

  show(state: State, detail: string, config?: string): void {
    const [text, severity] = LOOKS[state];
    const command = remedy(state, config);
    const busy = state === "loading";
    Object.assign(this.item, { name: "Provenance", text: `Provenance: ${text}`, severity });
    Object.assign(this.item, { detail: withoutLinks(detail), command, busy });
  }

  /** Tell of a problem, and offer what mends it. */
  async announce(state: State, message: string, config?: string): Promise<void> {
    const { title, command, arguments: given = [] } = remedy(state, config);
    if (await vscode.window.showWarningMessage(withoutLinks(message), title)) {
      await vscode.commands.executeCommand(command, ...given);
    }
  }

  dispose(): void {
    this.item.dispose();
  }
}
