"""Which functions a run of the hook is about."""

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from provenance.git.repository import Change, Repository
from provenance.source.names import may_be_python

if TYPE_CHECKING:
    from provenance.source.units import Excerpts, Unit


@dataclass
class Selection:
    units: "list[tuple[Unit, Excerpts]]" = field(default_factory=list)
    """Paths are from the top for staged changes, and as they were named for whole files."""
    skipped: list[tuple[str, str]] = field(default_factory=list)
    files: int = 0

    @property
    def is_empty(self) -> bool:
        return not self.units and not self.skipped


def select(repository: Repository, named: list[str]) -> Selection:
    """What the staged changes touch, unless files are named that are not being committed."""
    selection = Selection()
    refs = [os.environ.get(f"PRE_COMMIT_{end}_REF", "") for end in ("FROM", "TO")]
    if all(refs):
        changes = list(
            repository.diff("diff-tree", "--merge-base", "--end-of-options", *refs).values()
        )
    else:
        changes = [] if named and _pre_commit_names_whole_files() else repository.staged_changes()

    chosen = changes
    if named:
        top = repository.run("rev-parse", "--show-toplevel")
        names = {_from_top(name, top): name for name in named}
        chosen = [change for change in changes if change.after.path in names]
        if not all(refs) and not _is_committing():
            staged = {change.after.path for change in chosen}
            _add_whole(selection, [name for path, name in names.items() if path not in staged])
    if chosen := [change for change in chosen if may_be_python(change.after.path)]:
        _add_touched(selection, repository, chosen, changes)
    return selection


def _from_top(name: str, top: str) -> str:
    folder, base = os.path.split(name)
    return os.path.relpath(os.path.join(os.path.realpath(folder), base), top).replace(os.sep, "/")


def _is_committing() -> bool:
    return "GIT_INDEX_FILE" in os.environ


def _pre_commit_names_whole_files() -> bool:
    """pre-commit does not tell a hook whether it was given --files or --all-files."""
    if "PRE_COMMIT" not in os.environ or _is_committing():
        return False
    import psutil

    for process in psutil.Process().parents()[:3]:  # A launcher may stand between.
        words = process.cmdline()
        if any(word.startswith(("--fi", "--al", "-a", "-va")) for word in words):
            return True
        if "run" in words:
            break
    return False


def _add_whole(selection: Selection, paths: list[str]) -> None:
    if paths:
        from provenance.jobs.check import Files
        from provenance.source.units import make_unit

        files = Files(paths)
        selection.units += (make_unit(path, span) for path, span in files.spans())
        selection.skipped += sorted(item[:2] for item in files.skipped)
        selection.files += files.examined


def _add_touched(
    selection: Selection, repository: Repository, chosen: list[Change], changes: list[Change]
) -> None:
    """As in `scan`, a function that only moved, or got a new name or indentation, is not new."""
    from provenance.git.blobs import Blobs
    from provenance.git.lineage import difference
    from provenance.source.units import STAGED, make_unit

    blobs, paths = Blobs(repository), {change.after.path for change in chosen}
    before = (entry for change in changes for entry in change.before)
    old = {span.shape.fingerprint for entry in before for span in blobs.spans(entry)}
    for (path, _, fingerprint), (_, span), earlier in difference(blobs, changes).arrived:
        if path in paths and fingerprint not in old:
            unit, excerpts = make_unit(path, span, [one.span.text for one in earlier])
            selection.units.append((unit._replace(commit=STAGED), excerpts))
    for entry in (change.after for change in chosen):
        selection.files += blobs.is_python(entry)
        if reason := blobs.reason_to_skip(entry):
            selection.skipped.append((entry.path, reason))
