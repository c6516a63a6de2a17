"""The protocol's handlers. None waits for the model, apart from the commands."""

import asyncio
from argparse import Namespace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from provenance import __version__
from provenance.evidence import Priority, explain
from provenance_lsp.documents import Document
from provenance_lsp.editor import Editor
from provenance_lsp.projects import Projects
from provenance_lsp.scoring import Scoring
from provenance_lsp.to_protocol import TOGGLE_HEAT_MAP
from provenance_lsp.watching import Watcher
from provenance_lsp.wording import hover_markdown
from provenance_lsp.workspace import Workspace


class Server(LanguageServer):
    def __init__(self, arguments: Namespace) -> None:
        # pygls ends lines at form feeds too, so its incremental edits would land on wrong lines.
        super().__init__("provenance", __version__, types.TextDocumentSyncKind.Full)
        self.editor = Editor(self)
        self.projects = Projects(arguments)
        self.scoring = Scoring(self.editor, self.projects, arguments.download)
        self.whole_folders = Workspace(self.editor, self.projects, self.scoring, self.folders)
        self.watching: asyncio.Task[None] | None = None

    def folders(self) -> list[Path]:
        uris = list(self.workspace.folders) or [self.workspace.root_uri or ""]
        return [Path(path) for uri in uris if (path := to_fs_path(uri))]

    def open_document(self, item: types.TextDocumentItem) -> Document:
        """An untitled buffer takes the first folder's settings."""
        parts = urlsplit(item.uri)
        uri = f"file://{parts.path}" if parts.scheme == "vscode-notebook-cell" else item.uri
        path = Path(to_fs_path(uri) or "")
        if path.is_absolute():
            return Document(item.uri, path.parent, item.version, item.text, path)
        return Document(item.uri, next(iter(self.folders()), None), item.version, item.text)

    def forget_handled_messages(self) -> None:
        """pygls 2.1 keeps a future for every notification, which adds up over a day of typing."""
        futures = self.protocol._request_futures
        for id in [id for id, future in futures.items() if future.done()]:
            del futures[id]

    def document(self, named: Any) -> Document | None:
        return self.scoring.documents.get(named.text_document.uri)


def create_server(arguments: Namespace) -> Server:
    server = Server(arguments)
    quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.INITIALIZE)(initialize)
    server.feature(types.INITIALIZED)(initialized)
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(did_open)
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(did_change)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(did_save)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(did_close)
    server.feature(types.TEXT_DOCUMENT_HOVER)(hover)
    server.feature(types.TEXT_DOCUMENT_CODE_LENS)(code_lens)
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)(code_action)
    server.command(TOGGLE_HEAT_MAP)(toggle_heat_map)
    server.command("provenance.findInWorkspace")(find_in_workspace)
    server.command("provenance.fetchModel")(fetch_model)
    return server


def initialize(ls: Server, params: types.InitializeParams) -> None:
    options = params.initialization_options
    ls.editor.announces_problems = isinstance(options, dict) and "announcesProblems" in options


def initialized(ls: Server, _: types.InitializedParams) -> None:
    ls.watching = asyncio.create_task(Watcher(ls.editor, ls.projects, ls.scoring, ls.folders).run())


def did_open(ls: Server, params: types.DidOpenTextDocumentParams) -> None:
    item = params.text_document
    ls.scoring.close(item.uri)
    document = ls.open_document(item)
    ls.scoring.documents[item.uri] = document
    ls.scoring.refresh(document)


def did_change(ls: Server, params: types.DidChangeTextDocumentParams) -> None:
    ls.forget_handled_messages()
    if (document := ls.document(params)) and params.content_changes:
        document.version, document.text = (
            params.text_document.version,
            params.content_changes[-1].text,
        )
        if document.heat_map_line is not None:
            document.heat_map_line = None
            ls.editor.show_heat_map(document, [])
        ls.scoring.refresh(document, is_edit=True)


def did_save(ls: Server, params: types.DidSaveTextDocumentParams) -> None:
    document = ls.document(params)
    if document and document.task and document.task.done():
        ls.projects.forget()  # Whatever failed gets another try.
        ls.scoring.refresh(document)


def did_close(ls: Server, params: types.DidCloseTextDocumentParams) -> None:
    if document := ls.document(params):
        ls.scoring.close(document.uri)
        ls.editor.notify("closed", {"uri": document.uri})
        if document.has_results:
            ls.editor.clear(document.uri)


def hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    document = ls.document(params)
    if not document or not (result := document.at(params.position.line)):
        return None
    span, found = result
    name = ls.editor.converter(document).name_range(span)
    if not name.start <= params.position <= name.end or not (
        span.is_function or found.verdict.is_flag
    ):
        return None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, hover_markdown(found)), name)


def code_lens(ls: Server, params: types.CodeLensParams) -> list[types.CodeLens]:
    if not (document := ls.document(params)):
        return []
    converter = ls.editor.converter(document)
    return [converter.code_lens(span) for span, _ in converter.flags()]


def code_action(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    document = ls.document(params)
    if not document or not document.is_current:
        return []
    converter, lines = ls.editor.converter(document), params.range
    return [
        converter.ignore_action(span, found)
        for span, found in converter.flags()
        if lines.start.line < span.start_line <= lines.end.line + 1
    ]


async def toggle_heat_map(ls: Server, uri: str, line: int) -> list[dict[str, Any]]:
    document = ls.scoring.documents.get(uri)
    if not (document and document.project and document.project.setup):
        return []
    tokens: list[dict[str, Any]] = []
    result, version = document.at(line), document.version
    if result and document.heat_map_line != line:
        span = result[0]
        evidence = await ls.scoring.ask(
            document.project.setup, Priority.EDIT, lambda it, by: explain(it, span.excerpt, by)
        )
        if document.version != version:
            return []
        tokens = list(ls.editor.converter(document).heat_map(span, evidence))
    document.heat_map_line = line if tokens else None
    ls.editor.show_heat_map(document, tokens)
    return tokens


async def find_in_workspace(ls: Server) -> dict[str, Any]:
    return await ls.whole_folders.check()


async def fetch_model(ls: Server) -> None:
    open_folders = (document.folder for document in ls.scoring.documents.values())
    for folder in {*ls.folders(), *open_folders}:
        await ls.scoring.download(folder)
