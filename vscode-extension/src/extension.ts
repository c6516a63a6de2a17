import * as vscode from "vscode";

import { describeHook, FindingsView, openFinding } from "./findingsView";
import { HeatMaps } from "./heatMap";
import { pythonEnvironments } from "./locate";
import type { FileFindings, HeatMap, HookResult, Status, WorkspaceResult } from "./protocol";
import { Server } from "./server";
import { installServer, setKey } from "./setup";
import { StatusItem } from "./status";

let server: Server | undefined;

// The manifest keeps VS Code from calling this in an untrusted workspace.
export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("Provenance", { log: true });
  const hookOutput = vscode.window.createOutputChannel("Provenance Hook");
  const status = new StatusItem();
  const heatMaps = new HeatMaps();
  const findings = new FindingsView();
  context.subscriptions.push(log, hookOutput, status, heatMaps, findings);
  hookOutput.replace("The hook has not run in this workspace.\n");
  let latest: Status | undefined;
  const showView = () =>
    vscode.commands.executeCommand("setContext", "provenance.hasProfile", true);

  function onStatus(next: Status): void {
    latest = next;
    status.show(next.state, next.detail, next.config);
    if (next.state !== "no-profile") {
      void showView();
    }
  }

  async function onHookResult(result: HookResult): Promise<void> {
    void showView();
    findings.showHook(result);
    hookOutput.replace(`${new Date(result.time).toLocaleString()}\n\n${result.text}\n`);
    if (result.isNew && (result.flagged || !result.complete)) {
      const message = `Provenance's commit hook: ${describeHook(result)}.`;
      if (await vscode.window.showInformationMessage(message, "Show")) {
        hookOutput.show();
      }
    }
  }

  const running = new Server(log, status, (client) => {
    heatMaps.clear();
    findings.clear();
    client.onNotification("provenance/status", onStatus);
    client.onNotification("provenance/problem", ({ state, detail, config }: Status) => {
      void status.announce(state, `Provenance: ${detail}`, config);
    });
    client.onNotification("provenance/findings", (file: FileFindings) => findings.showBuffer(file));
    client.onNotification("provenance/closed", ({ uri }) => findings.closeBuffer(uri));
    client.onNotification("provenance/workspace", (result) => findings.showWorkspace(result));
    client.onNotification("provenance/heatMap", (map: HeatMap) => heatMaps.update(map));
    client.onNotification("provenance/hookResult", (result) => void onHookResult(result));
  });
  server = running;

  const commands: Record<string, () => unknown> = {
    restart: () => running.restart(),
    showLog: () => log.show(),
    showHookResult: () => hookOutput.show(),
    downloadModel: () => running.execute("provenance.fetchModel"),
    installServer: async () => (await installServer()) && running.restart(),
    setKey: () => setKey(running.program ?? "provenance-lsp", latest),
    checkWorkspace: async () => {
      await showView();
      await vscode.commands.executeCommand("provenance.findings.focus");
      findings.showWorkspace(await running.execute<WorkspaceResult>("provenance.findInWorkspace"));
    },
  };
  for (const [name, command] of Object.entries(commands)) {
    const guarded = async () => {
      try {
        await command();
      } catch (error) {
        void status.announce("error", `Provenance: ${(error as Error).message}`);
      }
    };
    context.subscriptions.push(vscode.commands.registerCommand(`provenance.${name}`, guarded));
  }

  context.subscriptions.push(
    vscode.commands.registerCommand("provenance.openFinding", openFinding),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("provenance.serverPath")) {
        void running.restart();
      }
    }),
  );
  const environments = await pythonEnvironments();
  environments?.onDidChangeActiveEnvironmentPath(running.restart, running, context.subscriptions);
  await running.restart();
}

export async function deactivate(): Promise<void> {
  await server?.stop();
}
