"""Noticing changed settings and keys, and the hook's result."""

import asyncio
import functools
from collections.abc import Callable
from pathlib import Path

from provenance.errors import ProvenanceError, describe
from provenance.jobs.hook_record import RECORD_NAME, HookRecord, read_record
from provenance_lsp.editor import Editor
from provenance_lsp.projects import Projects, Status
from provenance_lsp.scoring import Scoring
from provenance_lsp.threads import in_thread

POLL_SECONDS = 1.0


class Watcher:
    """It polls, since key files and git folders are outside what editors watch."""

    def __init__(
        self,
        editor: Editor,
        projects: Projects,
        scoring: Scoring,
        folders: Callable[[], list[Path]],
    ) -> None:
        self._editor, self._projects, self._scoring = editor, projects, scoring
        self._folders = folders
        self._records: dict[Path, HookRecord | None] = {}

    async def run(self) -> None:
        while True:
            try:
                await self._look()
            except Exception as error:
                self._editor.show_status(Status("error", describe(error)))
            await asyncio.sleep(POLL_SECONDS)

    async def _look(self) -> None:
        documents = self._scoring.documents
        for document in list(documents.values()):
            project = await self._projects.current(document.folder)
            if document.uri in documents and document.project not in (None, project):
                self._scoring.refresh(document)
        for folder in () if documents else self._folders():
            if (status := (await self._projects.current(folder)).status).state != "no-profile":
                self._editor.show_status(status)
        folders = [*self._folders(), *(it.folder for it in documents.values() if it.folder)]
        for path, record in (await in_thread(lambda _: _last_records(folders))).items():
            if record and record != self._records.get(path):
                self._editor.notify(
                    "hookResult", record._asdict() | {"isNew": path in self._records}
                )
            self._records[path] = record


def _last_records(folders: list[Path]) -> dict[Path, HookRecord | None]:
    return {path: read_record(path) for path in set(map(_record_path, folders)) if path}


@functools.cache
def _record_path(folder: Path) -> Path | None:
    from provenance.git.repository import Repository

    try:
        return Repository(folder).private_path(RECORD_NAME).resolve()
    except ProvenanceError:
        return None
