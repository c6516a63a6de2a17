// What provenance-lsp adds to the Language Server Protocol. docs/editor.md describes each.

import type { Range } from "vscode-languageclient";

export interface Status {
  state: "no-profile" | "loading" | "ready" | "no-key" | "no-model" | "error";
  detail: string;
  watermarks: string[];
  config: string;
}

export type Level = "strongly for" | "for" | "against" | "strongly against";

export interface HeatMap {
  uri: string;
  version: number;
  tokens: { range: Range; level: Level }[];
}

export interface HookResult {
  time: string;
  flagged: number;
  complete: boolean;
  text: string;
  isNew: boolean;
}

export interface Finding {
  line: number;
  cell?: number;
  message: string;
  verdict: string;
}

export interface FileFindings {
  uri: string;
  findings: Finding[];
}

export interface WorkspaceResult {
  files: FileFindings[];
  coverage: string;
}
