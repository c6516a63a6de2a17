"""The versions of functions that a range of commits brought in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from provenance.errors import ProvenanceError
from provenance.git.blobs import Blobs
from provenance.git.lineage import Key, difference
from provenance.git.repository import Change, Commit, Entry, Repository
from provenance.source.units import Excerpts, Place, Unit, make_unit


class Sighting(NamedTuple):
    """A span in some tree, without its text."""

    place: Place
    fingerprint: str
    ignore_reason: str | None

    @property
    def key(self) -> Key:
        return self.place.path, self.place.name, self.fingerprint


@dataclass
class Memory:
    """What a walk has learnt so far. A later walk can go on from it."""

    walked: int = 0
    units: list[Unit] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)
    lineages: dict[Key, int] = field(default_factory=dict)
    ignore_reasons: dict[int, str] = field(default_factory=dict)
    """From each function's comment when it was last seen."""
    ignored_in_base: set[int] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    sightings: dict[tuple[str, str], list[Sighting]] = field(default_factory=dict)
    """By path and blob, for the last trees that were listed."""


class History:
    """Walks commits once. Afterwards it knows what was skipped and what became of each function."""

    def __init__(
        self,
        repository: Repository,
        revisions: Sequence[str],
        pathspecs: Sequence[str] = (),
        since: str | None = None,
    ) -> None:
        self.repository = repository
        self.commits = repository.commits(revisions, since)
        self.tips = repository.tips(revisions)
        inside = {commit.id for commit in self.commits}
        self.bases = sorted({parent for one in self.commits for parent in one.parents} - inside)
        self.shallow_boundary = set(filter(repository.is_shallow_boundary, self.commits))
        self.paths = self._matching_paths(pathspecs) if pathspecs else None
        self.memory = Memory()
        self._blobs = Blobs(repository)

    def walk(self) -> Iterator[list[tuple[Unit, Excerpts]]]:
        """For each commit not yet walked, its new versions in any path."""
        memory = self.memory
        for sighting in self._everything_in(self.bases) if not memory.walked else ():
            memory.seen.add(sighting.fingerprint)
            if sighting.ignore_reason is not None:
                memory.ignored_in_base.add(self._lineage(sighting.key))
        for commit, changes in self.repository.changes(self.commits[memory.walked :]):
            versions = self._versions(None if commit in self.shallow_boundary else commit, changes)
            memory.units += (unit for unit, _ in versions)
            memory.walked += 1
            yield versions

    def units(self) -> list[Unit]:
        """After the walk: those whose text was ever in the chosen paths."""
        if self.paths is None:
            return self.memory.units
        there = {fingerprint for path, _, fingerprint in self.memory.lineages if path in self.paths}
        return [unit for unit in self.memory.units if unit.fingerprint in there]

    def survivors(self) -> Iterator[tuple[int | None, Sighting]]:
        """What the tips hold, each with its lineage if the walk met it."""
        for sighting in self._everything_in(self.tips):
            yield self.memory.lineages.get(sighting.key), sighting

    def reread(self, unit: Unit) -> Excerpts:
        place = unit.place
        spans = self._blobs.spans(Entry(place.path, "100644", unit.blob))
        here = place.cell, place.start_line
        return unit.excerpts(next(one for one in spans if (one.cell, one.start_line) == here))

    def _versions(
        self, commit: Commit | None, changes: list[Change]
    ) -> list[tuple[Unit, Excerpts]]:
        memory, changed = self.memory, difference(self._blobs, changes)
        for entry in (change.after for change in changes):
            if reason := self._blobs.reason_to_skip(entry):
                memory.skipped[entry.path] = reason
        inherited = {
            new.key: self._lineage(new.earlier[0].key) for new in changed.arrived if new.earlier
        }
        memory.lineages.update(inherited)

        versions = []
        for new in changed.arrived:
            lineage, (entry, span) = self._lineage(new.key), new.located
            memory.ignore_reasons.pop(lineage, None)
            if span.shape.fingerprint not in memory.seen:
                unit, excerpts = make_unit(entry.path, span, [old.span.text for old in new.earlier])
                origin = commit.id if commit else ""
                unit = unit._replace(lineage=lineage, commit=origin, blob=entry.blob)
                versions.append((unit, excerpts))
        memory.seen.update(new.key[2] for new in changed.arrived)
        for key, reason in changed.ignore_reasons.items():
            if reason is None:
                memory.ignore_reasons.pop(self._lineage(key), None)
            else:
                memory.ignore_reasons[self._lineage(key)] = reason
        return versions

    def _lineage(self, key: Key) -> int:
        return self.memory.lineages.setdefault(key, len(self.memory.lineages))

    def _everything_in(self, commits: Sequence[str]) -> Iterator[Sighting]:
        earlier, listed = self.memory.sightings, {}
        for entry in (entry for commit in commits for entry in self.repository.entries(commit)):
            if (key := (entry.path, entry.blob)) not in listed:
                listed[key] = earlier.get(key) or [
                    Sighting(
                        Place.of(entry.path, span), span.shape.fingerprint, span.shape.ignore_reason
                    )
                    for span in self._blobs.spans(entry)
                ]
                yield from listed[key]
        self.memory.sightings = {key: found for key, found in listed.items() if found}

    def _matching_paths(self, pathspecs: Sequence[str]) -> set[str]:
        by_commit = self.repository.changes(self.commits, pathspecs)
        paths = {change.after.path for _, changes in by_commit for change in changes}
        if not paths and not self.repository.run("rev-list", "-1", *self.tips, "--", *pathspecs):
            raise ProvenanceError(
                f"nothing in this history matches {' '.join(pathspecs)}. Check the path."
            )
        return paths
