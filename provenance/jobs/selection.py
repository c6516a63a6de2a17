"""What the hook examines: the commit to come, or commits that are about to be pushed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from provenance.findings import Report, Skipped
from provenance.git.history import Range
from provenance.git.repository import Change, Entry, Repository
from provenance.jobs.changes import Changes
from provenance.jobs.examination import examine
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.files import Files
from provenance.jobs.job import Job
from provenance.jobs.scan import scan
from provenance.jobs.scope import Scope
from provenance.source.spans import Span
from provenance.source.units import STAGED, make_unit


class Selection(NamedTuple):
    """Plain data that outlasts the commit, so that the daemon can finish the work."""

    parents: Sequence[str] = ()
    changes: Sequence[Change] = ()
    revisions: Sequence[str] = ()
    """Commits to scan, in place of those two."""
    omitted: Sequence[str] = ()
    """Paths that the hook was not asked about. All paths are from the top."""
    whole: Sequence[str] = ()
    """Files to examine as they are on disk."""

    @classmethod
    def from_json(cls, values: list[Any]) -> "Selection":
        parents, rows, *rest = values
        changes = [
            Change(tuple(Entry(*it) for it in before), Entry(*after)) for before, after in rows
        ]
        return cls(parents, changes, *rest)


def examine_selection(repository: Repository, selection: Selection, job: Job) -> Report:
    omitted = frozenset(selection.omitted)
    if selection.revisions:
        return scan(repository, Range(selection.revisions, omitted=omitted), job)

    def covers(path: str) -> bool:
        return path not in omitted

    parents = selection.parents
    staged = {change.after.path: change.after for change in selection.changes}
    before = repository.entries(parents[0]) if parents else ()
    tip = [it for it in ({it.path: it for it in before} | staged).values() if it.exists]
    changes = Changes(repository, job, next(iter(parents), None), parents, tip)
    with ExcerptStore() as excerpts:
        versions = changes.novelty.versions(STAGED, selection.changes)
        units = [excerpts.keep(*version) for version in versions if covers(version[0].place.path)]
        on_disk = _OnDisk(selection.whole, changes.scope)
        units += (excerpts.keep(make_unit(path, span), span) for path, span in on_disk.spans())
        skipped = sorted([*changes.skipped(covers), *on_disk.skipped])
        if skipped:
            changes.scope.require_a_config()
        report = examine(units, excerpts, job, changes.settings_of)
    tested = (
        path for path in filter(covers, staged) if changes.novelty.memory.watermarks.get(path)
    )
    files = sum(changes.blobs.is_python(staged[path]) for path in tested)
    report = replace(
        report, skipped=skipped, files=files + on_disk.files, excluded=on_disk.excluded
    )
    return changes.noted_in(report, covers)


class _OnDisk:
    def __init__(self, paths: Sequence[str], scope: Scope) -> None:
        self._paths, self._scope = paths, scope
        self.files = self.excluded = 0
        self.skipped: list[Skipped] = []

    def spans(self) -> Iterator[tuple[str, Span]]:
        scope = self._scope
        found = Files([str(scope.top / path) for path in self._paths]).paths
        kept = [path for path in found if not scope.leaves_out(scope.name(Path(path)))]
        files = Files(kept)
        yield from ((scope.name(Path(path)), span) for path, span in files.spans())
        self.files, self.excluded = files.examined, len(found) - len(kept)
        self.skipped += (it._replace(path=scope.name(Path(it.path))) for it in files.skipped)
