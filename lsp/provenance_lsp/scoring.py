"""Keeping each open document's findings up to date."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from provenance.analysis.setup import Setup
from provenance.config.patterns import Patterns
from provenance.errors import UnusableSourceError, describe
from provenance.evidence import Analyser, Evidence, Mode, Priority, RequestContext
from provenance.flow import chunks
from provenance.jobs.verdicts import Group
from provenance_lsp.documents import Document, Snapshot
from provenance_lsp.editor import Editor
from provenance_lsp.projects import Project, Projects, Status
from provenance_lsp.threads import in_thread

DEBOUNCE_SECONDS = 0.3
_CHARACTERS_AT_ONCE = 1500

Result = TypeVar("Result")


class Scoring:
    def __init__(self, editor: Editor, projects: Projects, may_download: bool) -> None:
        self._editor = editor
        self._projects = projects
        self._may_download = may_download
        self._downloading = asyncio.Lock()
        self._background = asyncio.Lock()
        self.documents: dict[str, Document] = {}

    def refresh(self, document: Document, is_edit: bool = False) -> None:
        """Work on an earlier version is dropped."""
        if document.task:
            document.task.cancel()
        document.task = asyncio.create_task(self._refresh(document, is_edit))

    def close(self, uri: str) -> None:
        if (document := self.documents.pop(uri, None)) and document.task:
            document.task.cancel()

    async def download(self, folder: Path | None) -> Project:
        async with self._downloading:
            with self._editor.progress("downloading the model"):
                return await self._projects.current(folder, download=True)

    async def ask(
        self, setup: Setup, priority: Priority, work: Callable[[Analyser, RequestContext], Result]
    ) -> Result:
        names = tuple(profile.name for profile in setup.settings.profiles)
        return await self.run(names, priority, lambda by: work(self._projects.analyser(setup), by))

    async def run(
        self, names: tuple[str, ...], priority: Priority, work: Callable[[RequestContext], Result]
    ) -> Result:
        """Run work in a thread, and show progress for as long as it waits for a model."""
        loop, loading = asyncio.get_running_loop(), ExitStack()
        is_over = False

        def show(device: str | None) -> None:
            loading.close()
            if device:
                self._editor.show_status(Status("ready", device, names))
            elif not is_over:
                self._editor.show_status(Status("loading", "loading the model", names))
                loading.enter_context(self._editor.progress("loading the model"))

        def run(checkpoint: Callable[[], None]) -> Result:
            request = RequestContext(
                priority, checkpoint, lambda at: loop.call_soon_threadsafe(show, at)
            )
            return work(request)

        try:
            return await in_thread(run)
        finally:
            is_over = True
            loading.close()

    async def _refresh(self, document: Document, is_edit: bool) -> None:
        # Parsing is cheap, so it begins within the pause. Only the model waits it out.
        pause = asyncio.create_task(asyncio.sleep(DEBOUNCE_SECONDS if is_edit else 0))
        await asyncio.sleep(DEBOUNCE_SECONDS / 2 if is_edit else 0)
        project = await self._projects.current(document.folder)
        if project.status.state == "no-model" and self._may_download:
            project = await self.download(document.folder)
        had_results = document.has_results
        document.use(project)
        try:
            if project.setup:
                snapshot = await in_thread(lambda _: _snapshot(document, project))
                await pause
                await self._score(document, snapshot, project.setup, is_edit)
                if not project.setup.has_scorer:
                    self._editor.show_status(project.with_state("ready", "tokenizer only"))
                return
            self._set_status(document, project.status)
        except UnusableSourceError as error:
            name = document.uri.rpartition("/")[2]
            self._set_status(document, project.with_state("error", f"{name} is skipped: {error}"))
        except Exception as error:
            self._set_status(document, project.with_state("error", describe(error)))
        if had_results or document.has_results:
            document.results, document.pools = [], []
            self._editor.publish(document)

    async def _score(
        self, document: Document, snapshot: Snapshot, setup: Setup, is_edit: bool
    ) -> None:
        groups = document.take(snapshot)
        if is_edit and groups and len(groups[0]) == 1:
            await self._analyse(document, setup, [groups.pop(0)], Priority.EDIT)
        elif is_edit or not groups:
            self._editor.publish(document)

        for chunk in chunks(groups, _characters, _CHARACTERS_AT_ONCE):
            async with self._background:
                await self._analyse(document, setup, chunk, Priority.OPEN_FILE)

        self._set_status(document, None)
        if not is_edit:  # The cache may have had every answer, and the next edit should not wait.
            await self.ask(setup, Priority.OPEN_FILE, lambda it, request: it.warm_up(request))

    async def _analyse(
        self, document: Document, setup: Setup, groups: list[Group], priority: Priority
    ) -> None:
        subjects = list(map(document.subject, groups))

        def analyse(analyser: Analyser, request: RequestContext) -> list[tuple[Group, Evidence]]:
            return [
                (groups[index], found)
                for index, found in analyser.analyse(subjects, Mode.FULL, request)
            ]

        document.learn(await self.ask(setup, priority, analyse))
        self._editor.publish(document)

    def _set_status(self, document: Document, status: Status | None) -> None:
        document.status = status
        self._editor.keep_problems(other.status for other in self.documents.values())
        if status:
            self._editor.show_status(status)


def _characters(group: Group) -> int:
    return sum(unit.characters for unit in group)


def _snapshot(document: Document, project: Project) -> Snapshot:
    """A file that the settings leave out counts as empty."""
    assert project.setup
    settings, path = project.setup.settings, document.path
    is_left_out = path and Patterns(settings).leave_out(
        str(path.resolve()), Path(settings.file).parent
    )
    return Snapshot.of(document.version, "" if is_left_out else document.text)
