// The steps that a new user may be missing: the server and the key.

import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import path from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";

import { selectedPython } from "./locate";
import type { Status } from "./protocol";

/** Resolves to whether the server was installed. */
export async function installServer(): Promise<boolean> {
  const source = await vscode.window.showInputBox({
    title: "Install provenance",
    prompt: "The folder of your clone of provenance, or its git+https:// URL",
    ignoreFocusOut: true,
    validateInput: (text) =>
      /^(git\+|\/|[a-z]:[\\/])/i.test(text)
        ? undefined
        : "Give a full path or a git+ URL. The name 'provenance' on PyPI is someone else's.",
  });
  if (!source) {
    return false;
  }
  const python = (await selectedPython()) ?? (process.platform === "win32" ? "python" : "python3");
  const pip = new vscode.ProcessExecution(python, ["-P", "-m", "pip", "install", source]);
  const scope = vscode.TaskScope.Workspace;
  const task = new vscode.Task({ type: "process" }, scope, "Install", "provenance", pip);
  const execution = await vscode.tasks.executeTask(task);
  return new Promise((resolve) => {
    const listener = vscode.tasks.onDidEndTaskProcess((ended) => {
      if (ended.execution === execution) {
        listener.dispose();
        resolve(ended.exitCode === 0);
      }
    });
  });
}

export async function setKey(server: string, status?: Status): Promise<void> {
  const watermarks = status?.watermarks ?? [];
  if (!watermarks.length && status?.state === "error") {
    throw new Error(`mend this first: ${status.detail}`);
  }
  if (!watermarks.length) {
    throw new Error("open a Python file in a project that has a watermark profile first.");
  }
  const name =
    watermarks.length === 1
      ? watermarks[0]
      : await vscode.window.showQuickPick(watermarks, { title: "Which watermark's key?" });
  const key =
    name &&
    (await vscode.window.showInputBox({
      title: `The key of the watermark '${name}'`,
      prompt: "It goes in a file that only you can read, where the hook finds it too",
      password: true,
      ignoreFocusOut: true,
    }));
  if (!name || !key) {
    return;
  }
  // On standard input, since arguments are public and protocol messages can be traced to the log.
  const storing = promisify(execFile)(server, ["--set-key", name], { cwd: currentFolder() });
  storing.child.stdin?.end(key);
  await storing.catch((failure: { stderr?: string; message: string }) => {
    throw new Error(failure.stderr?.replace("provenance: error: ", "") || failure.message);
  });
  vscode.window.setStatusBarMessage(`Provenance: the key of '${name}' is stored`, 5000);
}

/** Where the server finds the profile that a key is checked against. */
function currentFolder(): string | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri?.scheme === "file" && existsSync(uri.fsPath)
    ? path.dirname(uri.fsPath)
    : vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
}
