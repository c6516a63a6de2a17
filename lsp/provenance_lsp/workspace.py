"""What concerns whole folders: changed settings, the hook's result and a check of all files."""

import asyncio
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from provenance.config.keys import NoKeyError
from provenance.config.settings import NoProfileError
from provenance.errors import ProvenanceError, describe
from provenance.evidence import Priority, RequestContext
from provenance.findings import Finding, Pool, Report
from provenance.jobs.check import check
from provenance.jobs.hook_record import RECORD_NAME, HookRecord, read_record
from provenance.jobs.job import Job
from provenance.jobs.progress import Advance
from provenance.models.files import NoModelError
from provenance_lsp.editor import Editor, file_findings
from provenance_lsp.projects import Projects
from provenance_lsp.scoring import Scoring
from provenance_lsp.threads import in_thread

_POLL_SECONDS = 1.0


class Workspace:
    def __init__(
        self,
        editor: Editor,
        projects: Projects,
        scoring: Scoring,
        folders: Callable[[], list[Path]],
    ) -> None:
        self._editor = editor
        self._projects = projects
        self._scoring = scoring
        self._folders = folders
        self._records: dict[Path, HookRecord | None] = {}

    async def watch(self) -> None:
        """Polls, since key files and git folders are outside what editors watch."""
        while True:
            for document in list(self._scoring.documents.values()):
                project = await self._projects.current(document.folder)
                is_open = document.uri in self._scoring.documents
                if is_open and document.project not in (None, project):
                    self._scoring.refresh(document)
            for folder in self._folders():
                await self._look_at(folder)
            await asyncio.sleep(_POLL_SECONDS)

    async def _look_at(self, folder: Path) -> None:
        project = await self._projects.current(folder)
        if project.status.state == "no-profile":
            return
        if not self._scoring.documents:
            self._editor.show_status(project.status)
        record = await in_thread(lambda _: _last_record(folder))
        if record and record != self._records.get(folder):
            self._editor.notify("hookResult", record._asdict() | {"isNew": folder in self._records})
        self._records[folder] = record

    async def check(self) -> dict[str, Any]:
        from provenance.reports.text import closing_lines

        files: list[dict[str, Any]] = []
        summaries: list[str] = []
        for folder in self._folders():
            project = await self._projects.current(folder)
            try:
                report = await self._check(folder, project.status.watermarks)
            except (NoProfileError, NoKeyError, NoModelError) as error:
                summaries.append(f"{folder.name} was not examined: {describe(error)}")
                continue
            by_path: defaultdict[str, tuple[list[Finding], list[Pool]]] = defaultdict(
                lambda: ([], [])
            )
            for found in report.flags:
                by_path[found.place.path][0].append(found)
            for pool in report.telling_pools:
                by_path[pool.place.path][1].append(pool)
            files += (file_findings(Path(path).as_uri(), *own) for path, own in by_path.items())
            summaries += closing_lines(report)
        return {"files": files, "summary": " ".join(summaries) or "No folder is open."}

    async def _check(self, folder: Path, watermarks: tuple[str, ...]) -> Report:
        loop = asyncio.get_running_loop()

        @contextmanager
        def stage(_title: str, total: int) -> Iterator[Advance]:
            done = 0

            def advance(amount: int) -> None:
                nonlocal done
                if (done + amount) * 100 // total > done * 100 // total:
                    loop.call_soon_threadsafe(show, (done + amount) * 100 // total)
                done += amount

            yield advance

        def work(request: RequestContext) -> Report:
            analyser = functools.cache(self._projects.analyser_for)
            return check(
                [str(folder)],
                Job(self._projects.configs(), analyser, stage, request, may_screen=False),
            )

        with self._editor.progress(f"checking {folder.name}") as show:
            return await self._scoring.run(watermarks, Priority.BULK, work)


def _last_record(folder: Path) -> HookRecord | None:
    path = _record_path(folder)
    return read_record(path) if path else None


@functools.cache
def _record_path(folder: Path) -> Path | None:
    from provenance.git.repository import Repository

    try:
        return Repository(folder).private_path(RECORD_NAME)
    except ProvenanceError:
        return None
