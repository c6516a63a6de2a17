"""A range of commits."""

import functools
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from typing import NamedTuple

from provenance.errors import ProvenanceError
from provenance.git.repository import Commit, Repository

_UNIT = "(second|minute|hour|day|week|month|year)"
_RELATIVE_DATE = re.compile(rf"(?i)(\d{{1,4}}[ .]{_UNIT}s?[ .]?)+(ago)?|last[ .]{_UNIT}|yesterday")


class Range(NamedTuple):
    revisions: Sequence[str] = ("HEAD",)
    pathspecs: Sequence[str] = ()
    since: str | None = None
    until: str | None = None
    omitted: frozenset[str] = frozenset()
    """Paths that are not to be reported on."""


class History:
    def __init__(self, repository: Repository, commits: Range) -> None:
        self.repository = repository
        repository.require_commits(commits.revisions)
        self.since = _moment(commits.since, repository) if commits.since else None
        self.until = _moment(commits.until, repository, time.max) if commits.until else None
        if self.since and self.until and self.until < self.since:
            raise ProvenanceError("--until is before --since, so no commit lies between them.")
        self.commits = repository.commits(commits.revisions, self.since, self.until)
        self.tips, named_bases = repository.ends(commits.revisions)
        self.named_base = repository.newest(named_bases) if named_bases else None
        """As `main` is in `main..HEAD`."""
        inside = {commit.id for commit in self.commits}
        self.bases = sorted({parent for one in self.commits for parent in one.parents} - inside)
        self.shallow_boundary = set(filter(repository.is_shallow_boundary, self.commits))
        self.paths = self._matching_paths(commits.pathspecs) if commits.pathspecs else None
        self._omitted = commits.omitted

    def covers(self, path: str) -> bool:
        return (self.paths is None or path in self.paths) and path not in self._omitted

    @functools.cached_property
    def merges(self) -> dict[str, Commit]:
        """For each commit on a merged branch, the first merge that brought it in."""
        waiting = {commit.id: commit for commit in self.commits}
        found: dict[str, Commit] = {}
        lines: list[tuple[str, Commit | None]] = [(commit.id, None) for commit in self.commits]
        while lines:
            id, merge = lines.pop()
            while commit := waiting.pop(id, None):
                if merge:
                    found[id] = merge
                id, *merged = commit.parents or ("",)
                lines += ((parent, commit) for parent in merged)
        return found

    def _matching_paths(self, pathspecs: Sequence[str]) -> set[str]:
        by_commit = self.repository.changes(self.commits, pathspecs)
        paths = {change.after.path for _, changes in by_commit for change in changes}
        if not paths and not self.repository.run("rev-list", "-1", *self.tips, "--", *pathspecs):
            raise ProvenanceError(
                f"nothing in this history matches {' '.join(pathspecs)}. Check the path."
            )
        return paths


def _moment(text: str, repository: Repository, hour: time = time.min) -> datetime:
    """git makes something of any words, so it gets only those that it is known to understand."""
    try:
        if _RELATIVE_DATE.fullmatch(text):
            seconds = repository.run("rev-parse", f"--since={text}").partition("=")[2]
            return datetime.fromtimestamp(int(seconds)).astimezone()
        with suppress(ValueError):
            return datetime.combine(date.fromisoformat(text), hour).astimezone()
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError, OSError) as error:
        raise ProvenanceError(
            f"'{text}' is not a date. Give one such as 2025-06-01, or '3 months ago'."
        ) from error
