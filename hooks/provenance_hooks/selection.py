"""Which code a run of the hook is about."""

import os
from pathlib import Path

from provenance.git.repository import Repository
from provenance.jobs.selection import Selection


def _pushed_range() -> list[str]:
    """The commits that pre-commit names, at pre-push or with --from-ref."""
    start, end = (os.environ.get(f"PRE_COMMIT_{name}_REF") for name in ("FROM", "TO"))
    if start and end:
        return [f"{start}..{end}"]
    branch = os.environ.get("PRE_COMMIT_LOCAL_BRANCH")  # The remote has none of its commits.
    return [branch] if branch else []


def select(repository: Repository, named: list[str]) -> Selection:
    """What the staged changes add, unless files are named that are not being committed."""
    top = repository.top()
    names = {_from_top(name, top) for name in named}
    if revisions := _pushed_range():
        repository.require_commits(revisions)
        # pre-commit names no file that the range deleted again, and leaves out what it excludes.
        tips = repository.ends(revisions)[0] if named else []
        present = {entry.path for tip in tips for entry in repository.entries(tip)}
        return Selection(revisions=revisions, omitted=sorted(present - names))

    parents = repository.parents_to_be()
    changes = (
        [] if named and _pre_commit_names_whole_files() else repository.staged_changes(parents)
    )
    staged = {change.after.path for change in changes}
    omitted = sorted(staged - names) if named else []
    whole = [] if _is_committing() else sorted(names - staged)
    return Selection(parents, changes, omitted=omitted, whole=whole)


def _from_top(name: str, top: Path) -> str:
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
