import { constants } from "node:fs";
import { access } from "node:fs/promises";
import { homedir } from "node:os";
import path from "node:path";
import * as vscode from "vscode";

const PROGRAM = process.platform === "win32" ? "provenance-lsp.exe" : "provenance-lsp";

interface PythonEnvironments {
  getActiveEnvironmentPath(): { path: string };
  resolveEnvironment(at: {
    path: string;
  }): Promise<{ executable: { uri?: vscode.Uri } } | undefined>;
  onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
}

export async function pythonEnvironments(): Promise<PythonEnvironments | undefined> {
  const python = vscode.extensions.getExtension<{ environments: PythonEnvironments }>(
    "ms-python.python",
  );
  return (await python?.activate())?.environments;
}

export async function selectedPython(): Promise<string | undefined> {
  const environments = await pythonEnvironments();
  const active = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath());
  return active?.executable.uri?.fsPath;
}

export function configuredServer(): string {
  return vscode.workspace.getConfiguration("provenance").get("serverPath", "");
}

/** From the setting, else the selected Python environment, else PATH. */
export async function locateServer(): Promise<string | undefined> {
  for (const candidate of await candidates()) {
    if (
      await access(candidate, constants.X_OK).then(
        () => true,
        () => false,
      )
    ) {
      return candidate;
    }
  }
  return undefined;
}

async function candidates(): Promise<string[]> {
  const configured = configuredServer();
  if (configured) {
    const root = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir();
    const expanded = configured
      .replace("${workspaceFolder}", () => root)
      .replace(/^~(?=[\\/])/, () => homedir());
    return [path.resolve(root, expanded)];
  }
  const python = await selectedPython();
  const beside = python ? [path.dirname(python), path.join(path.dirname(python), "Scripts")] : [];
  const onPath = (process.env.PATH ?? "").split(path.delimiter).filter(path.isAbsolute);
  return [...beside, ...onPath].map((folder) => path.join(folder, PROGRAM));
}
