import * as vscode from "vscode";
import { LanguageClient, State } from "vscode-languageclient/node";

import { configuredServer, locateServer } from "./locate";
import type { StatusItem } from "./status";

/** Finds, starts and restarts provenance-lsp. */
export class Server {
  program?: string;
  private client?: LanguageClient;
  private restarting?: Promise<void>;
  private restartAgain = false;

  constructor(
    private readonly log: vscode.LogOutputChannel,
    private readonly status: StatusItem,
    private readonly listen: (client: LanguageClient) => void,
  ) {}

  /** Requests that overlap collapse into one more restart. */
  restart(): Promise<void> {
    this.restartAgain = true;
    this.restarting ??= (async () => {
      while (this.restartAgain) {
        this.restartAgain = false;
        await this.stop();
        await this.start().catch((error: Error) => this.status.show("error", error.message));
      }
      this.restarting = undefined;
    })();
    return this.restarting;
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    await client?.dispose().catch((error: Error) => this.log.warn(error.message));
  }

  async execute<Result>(command: string): Promise<Result> {
    if (!this.client) {
      throw new Error("the server is not running.");
    }
    return this.client.sendRequest("workspace/executeCommand", { command, arguments: [] });
  }

  private async start(): Promise<void> {
    this.program = await locateServer();
    if (!this.program) {
      const message = configuredServer()
        ? `provenance.serverPath is not a program: ${configuredServer()}`
        : "provenance-lsp is not in the selected Python environment or on PATH.";
      this.log.error(message);
      this.status.show("no-server", message);
      void this.status.announce("no-server", `Provenance: ${message}`);
      return;
    }
    this.log.info(`Starting ${this.program}`);
    const schemes = ["file", "untitled", "vscode-notebook-cell"];
    const client = new LanguageClient(
      "provenance",
      "Provenance",
      { command: this.program },
      {
        documentSelector: schemes.map((scheme) => ({ scheme, language: "python" })),
        outputChannel: this.log,
        initializationOptions: { announcesProblems: true },
      },
    );
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped && client === this.client) {
        this.status.show("error", "the server stopped");
      }
    });
    this.listen(client);
    this.client = client;
    await client.start();
  }
}
