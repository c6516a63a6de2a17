"""Everything that the server tells the editor unasked."""

import asyncio
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from provenance.findings import Finding, Pool
from provenance.reports.wording import headline, pool_headline
from provenance_lsp.documents import Document
from provenance_lsp.projects import Status
from provenance_lsp.to_protocol import Converter


class Editor:
    def __init__(self, server: LanguageServer) -> None:
        self._server = server
        self.announces_problems = False
        """Our extension shows problems itself, with a button that mends each."""
        self._status: Status | None = None
        self._announced: set[str] = set()
        self._progress_tasks: set[asyncio.Task[None]] = set()

    def converter(self, document: Document) -> Converter:
        return Converter(document, self._server.workspace.position_codec)

    def notify(self, name: str, parameters: dict[str, Any]) -> None:
        self._server.protocol.notify(f"provenance/{name}", parameters)

    def publish(self, document: Document) -> None:
        converter = self.converter(document)
        flags = converter.flags()
        diagnostics = [converter.diagnostic(*flag) for flag in flags]
        diagnostics += map(converter.pool_diagnostic, document.pools)
        self._publish(document.uri, diagnostics, document.version)
        self.notify(
            "findings", file_findings(document.uri, (it for _, it in flags), document.pools)
        )
        self.refresh_code_lenses()

    def clear(self, uri: str) -> None:
        self._publish(uri, [], None)

    def refresh_code_lenses(self) -> None:
        workspace = self._server.client_capabilities.workspace
        if workspace and workspace.code_lens and workspace.code_lens.refresh_support:
            self._server.workspace_code_lens_refresh(None)

    def show_heat_map(self, document: Document, tokens: list[dict[str, Any]]) -> None:
        self.notify("heatMap", {"uri": document.uri, "version": document.version, "tokens": tokens})
        self.refresh_code_lenses()

    def show_status(self, status: Status) -> None:
        """A problem is announced once, however many documents have it."""
        is_quiet = self._status is None and status.state == "no-profile"
        if status != self._status and not is_quiet:
            self._status = status
            self.notify("status", asdict(status))
        if not status.is_problem or status.detail in self._announced:
            return
        self._announced.add(status.detail)
        if self.announces_problems:
            self.notify("problem", asdict(status))
        else:
            message = f"provenance: {status.detail}"
            self._server.window_show_message(
                types.ShowMessageParams(types.MessageType.Error, message)
            )

    def keep_problems(self, statuses: Iterable[Status | None]) -> None:
        """Forget those that were mended, so that they are announced if they return."""
        self._announced &= {status.detail for status in statuses if status}

    @contextmanager
    def progress(self, title: str) -> Iterator[Callable[[int], object]]:
        """Gives a function that takes a percentage. No work waits for the editor's consent."""
        percentages: asyncio.Queue[int | None] = asyncio.Queue()
        window = self._server.client_capabilities.window
        if window and window.work_done_progress:
            task = asyncio.create_task(self._report(title, percentages))
            self._progress_tasks.add(task)
            task.add_done_callback(self._progress_tasks.discard)
        try:
            yield percentages.put_nowait
        finally:
            percentages.put_nowait(None)

    async def _report(self, title: str, percentages: asyncio.Queue[int | None]) -> None:
        token, progress = str(uuid.uuid4()), self._server.work_done_progress
        with suppress(JsonRpcException):
            await progress.create_async(token)
            progress.begin(token, types.WorkDoneProgressBegin(f"Provenance: {title}"))
            while (percentage := await percentages.get()) is not None:
                progress.report(token, types.WorkDoneProgressReport(message=f"{percentage}%"))
            progress.end(token, types.WorkDoneProgressEnd())
            progress.tokens.pop(token, None)

    def _publish(self, uri: str, diagnostics: list[types.Diagnostic], version: int | None) -> None:
        parameters = types.PublishDiagnosticsParams(uri, diagnostics, version)
        self._server.text_document_publish_diagnostics(parameters)


def file_findings(uri: str, flags: Iterable[Finding], pools: Iterable[Pool]) -> dict[str, Any]:
    rows = [(0, pool.place.cell, pool_headline(pool), pool.verdict) for pool in pools]
    rows += ((it.place.start_line - 1, it.place.cell, headline(it), it.verdict) for it in flags)
    findings = [
        {"line": line, "message": message, "verdict": verdict} | ({"cell": cell} if cell else {})
        for line, cell, message, verdict in rows
    ]
    return {"uri": uri, "findings": findings}
