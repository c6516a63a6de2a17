"""Checking every file of the workspace, and again whenever the files change."""

import asyncio
import functools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from provenance.errors import ProvenanceError, describe
from provenance.evidence import Priority, RequestContext
from provenance.findings import Finding, Pool, Report
from provenance.jobs.check import check
from provenance.jobs.files import Files, folder_of
from provenance.jobs.job import Job
from provenance.jobs.progress import Advance
from provenance.reports.wording import counted
from provenance_lsp.editor import Editor, file_findings
from provenance_lsp.projects import Projects
from provenance_lsp.scoring import Scoring
from provenance_lsp.threads import in_thread
from provenance_lsp.watching import POLL_SECONDS

_REST_PER_SECOND_OF_LOOKING = 20


class Workspace:
    def __init__(
        self,
        editor: Editor,
        projects: Projects,
        scoring: Scoring,
        folders: Callable[[], list[Path]],
    ) -> None:
        self._editor, self._projects, self._scoring = editor, projects, scoring
        self._folders = folders
        self._following: asyncio.Task[None] | None = None

    async def check(self) -> dict[str, Any]:
        if self._following:
            self._following.cancel()
        stamps = await in_thread(lambda _: self._stamps())
        result = await self._result()
        if self._following:  # Another check may have ended meanwhile.
            self._following.cancel()
        self._following = asyncio.create_task(self._follow(stamps))
        return result

    async def _follow(self, stamps: list[object]) -> None:
        rest = POLL_SECONDS
        while True:
            await asyncio.sleep(rest)
            start = time.monotonic()
            latest = await in_thread(lambda _: self._stamps())
            rest = max(POLL_SECONDS, _REST_PER_SECOND_OF_LOOKING * (time.monotonic() - start))
            if latest != stamps:
                stamps = latest
                self._editor.notify("workspace", await self._result())

    def _stamps(self) -> list[object]:
        """They change with any file, config or key that a check would read."""
        stamps: list[object] = []
        for folder in self._folders():
            try:
                paths = Files([str(folder)], self._projects.configs()).paths
                stamps += ((path, (it := os.stat(path)).st_mtime_ns, it.st_size) for path in paths)
                stamps += map(
                    self._projects.stamps, dict.fromkeys([folder, *map(folder_of, paths)])
                )
            except (ProvenanceError, OSError) as error:
                stamps.append(str(error))
        return stamps

    async def _result(self) -> dict[str, Any]:
        from provenance.reports.text import closing_lines

        files: list[dict[str, Any]] = []
        summaries: list[str] = []
        gaps: list[str] = []
        examined = 0
        for folder in self._folders():
            project = await self._projects.current(folder)
            try:
                report = await self._check(folder, project.status.watermarks)
            except Exception as error:
                gaps.append(f"{folder.name} was not examined: {describe(error)}")
                summaries.append(gaps[-1])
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
            examined += report.files or 0
            if left := [it for it in report.skipped if not it.is_harmless]:
                first = f"{Path(left[0].path).name}: {left[0].reason}"
                gaps.append(f"{counted(len(left), 'file')} could not be examined, such as {first}.")
        coverage = " ".join([f"Following {counted(examined, 'file')}.", *gaps])
        summary = " ".join(summaries) or "No folder is open."
        return {"files": files, "summary": summary, "coverage": coverage}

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
