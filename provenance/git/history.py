"""The versions of functions that a range of commits brought in."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from provenance.errors import ProvenanceError
from provenance.git.blobs import Blobs, Located
from provenance.git.lineage import ancestors
from provenance.git.repository import Change, Commit, Repository
from provenance.source.spans import Span


class Version(NamedTuple):
    """A text at the commit that first had it."""

    path: str
    span: Span
    commit: Commit | None
    """None for what a shallow clone begins with, whose origin is unknown."""
    lineage: int
    """Shared by the versions of one function."""
    is_edit: bool


class History:
    """Walks commits once. Afterwards it knows what was skipped and what became of each function."""

    def __init__(
        self, repository: Repository, revisions: Sequence[str], pathspecs: Sequence[str]
    ) -> None:
        self._repository = repository
        self.commits = repository.commits(revisions)
        self._tips = repository.tips(revisions)
        self.shallow_boundary = set(filter(repository.is_shallow_boundary, self.commits))
        self._paths = self._matching_paths(pathspecs) if pathspecs else None
        self._blobs = Blobs(repository)
        self.skipped: dict[str, str] = {}
        self._ignore_reasons: dict[int, str | None] = {}
        self._seen: set[bytes] = set()
        self._seen_in_paths: set[bytes] = set()
        self._lineages: dict[tuple[str, str, bytes], int] = {}
        self._new_lineages = itertools.count()

    def walk(self) -> Iterator[list[Version]]:
        """For each commit, its new versions, in any path: they may move into the chosen ones."""
        inside = {commit.id for commit in self.commits}
        bases = {parent for commit in self.commits for parent in commit.parents} - inside
        self._seen.update(item.span.fingerprint for item in self._everything_in(sorted(bases)))
        for commit, changes in self._repository.changes(self.commits):
            yield self._versions(None if commit in self.shallow_boundary else commit, changes)

    def is_in_paths(self, version: Version) -> bool:
        """Whether this text was ever in the chosen paths. Ask after the walk."""
        return self._paths is None or version.span.fingerprint in self._seen_in_paths

    def last_ignore_reason(self, version: Version) -> str | None:
        """From the function's ignore comment when it was last seen. Ask after the walk."""
        return self._ignore_reasons[version.lineage]

    def survivors(self) -> Iterator[tuple[int | None, Located]]:
        """What the tips hold, each with its lineage if the walk met it."""
        for item in self._everything_in(self._tips if self.commits else []):
            yield self._lineages.get(item.key), item

    def _versions(self, commit: Commit | None, changes: list[Change]) -> list[Version]:
        gone: list[Located] = []
        arrived: list[Located] = []
        present: list[Located] = []
        for change in changes:
            before = {
                item.key: item for entry in change.before for item in self._blobs.spans(entry)
            }
            after = {item.key: item for item in self._blobs.spans(change.after)}
            is_chosen = self._paths is None or change.after.path in self._paths
            if is_chosen and (reason := self._blobs.reason_to_skip(change.after)):
                self.skipped[change.after.path] = reason
            present += after.values()
            gone += (item for key, item in before.items() if key not in after)
            arrived += (item for key, item in after.items() if key not in before)
        inherited = {new.key: self._lineage(old) for new, old in ancestors(gone, arrived)}
        self._lineages.update(inherited)
        self._ignore_reasons.update((self._lineage(it), it.span.ignore_reason) for it in present)

        versions = [
            Version(*item, commit, self._lineage(item), is_edit=item.key in inherited)
            for item in arrived
            if item.span.fingerprint not in self._seen
        ]
        self._seen.update(item.span.fingerprint for item in arrived)
        if self._paths is not None:
            self._seen_in_paths.update(
                item.span.fingerprint for item in arrived if item.path in self._paths
            )
        return versions

    def _lineage(self, item: Located) -> int:
        return self._lineages.setdefault(item.key, next(self._new_lineages))

    def _everything_in(self, commits: Iterable[str]) -> Iterator[Located]:
        entries = (entry for commit in commits for entry in self._repository.entries(commit))
        for entry in dict.fromkeys(entries):
            yield from self._blobs.spans(entry)

    def _matching_paths(self, pathspecs: Sequence[str]) -> set[str]:
        by_commit = self._repository.changes(self.commits, pathspecs)
        paths = {change.after.path for _, changes in by_commit for change in changes}
        if not paths and not self._repository.run("rev-list", "-1", *self._tips, "--", *pathspecs):
            raise ProvenanceError(
                f"nothing in this history matches {' '.join(pathspecs)}. Check the path."
            )
        return paths
