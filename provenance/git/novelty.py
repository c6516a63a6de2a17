"""The one rule for what is new, in a commit or in the staged changes.

A text is new unless the base or an earlier commit has it, in a file that is tested for the same
watermarks. So a file that is left out counts as absent, and a copy from it is new.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from provenance.git.blobs import Blobs
from provenance.git.lineage import Identity, difference
from provenance.git.repository import Change
from provenance.git.sightings import Sighting
from provenance.source.names import OUT_OF_TIME, is_other_language, may_be_python
from provenance.source.spans import Span
from provenance.source.units import Unit, make_unit


@dataclass
class Memory:
    """What a walk has learnt so far. A later walk can go on from it."""

    walked: int = 0
    units: list[Unit] = field(default_factory=list)
    seen: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of watermarks and fingerprint."""
    lineages: dict[Identity, int] = field(default_factory=dict)
    ignore_reasons: dict[int, str] = field(default_factory=dict)
    """From each function's comment when it was last seen."""
    ignored_in_base: set[int] = field(default_factory=set)
    skipped: dict[str, str] = field(default_factory=dict)
    watermarks: dict[str, str | None] = field(default_factory=dict)
    """By path, as they were told to the walk."""
    changed: set[str] = field(default_factory=set)
    """The paths of source files in any language."""


class Novelty:
    def __init__(
        self,
        blobs: Blobs,
        base: Callable[[], Iterable[Sighting]],
        watermarks_of: Callable[[str], str | None],
    ) -> None:
        """`watermarks_of` names those that a path is tested for, or gives None."""
        self.memory = Memory()
        self._blobs, self._base, self._watermarks_of = blobs, base, watermarks_of

    def versions(self, commit: str, changes: Iterable[Change]) -> list[tuple[Unit, Span]]:
        """The new versions of functions. Call it for each commit, parents first."""
        memory = self.memory
        groups: defaultdict[str, list[Change]] = defaultdict(list)
        for change in changes:
            path = change.after.path
            if change.after.exists and (may_be_python(path) or is_other_language(path)):
                memory.changed.add(path)
            if may_be_python(path) and (watermarks := self._watermarks(path)):
                groups[watermarks].append(change)
        found = [it for pair in groups.items() for it in self._versions(commit, *pair)]
        memory.units += (unit for unit, _ in found)
        memory.walked += 1
        return found

    def _versions(
        self, commit: str, watermarks: str, changes: list[Change]
    ) -> Iterator[tuple[Unit, Span]]:
        memory, changed = self.memory, difference(self._blobs, filter(self._is_read, changes))
        in_base = self._paths_in_base if changed.arrived or changed.ignore_reasons else {}
        inherited = {
            new.key: self._lineage(new.earlier[0].key) for new in changed.arrived if new.earlier
        }
        memory.lineages.update(inherited)
        for new in changed.arrived:
            lineage, (entry, span), fingerprint = self._lineage(new.key), new.located, new.key[2]
            memory.ignore_reasons.pop(lineage, None)
            is_in_base = watermarks in map(self._watermarks, in_base.get(fingerprint, ()))
            if not is_in_base and (watermarks, fingerprint) not in memory.seen:
                unit = make_unit(entry.path, span, [old.span.text for old in new.earlier])
                yield unit._replace(lineage=lineage, commit=commit, blob=entry.blob), span
        memory.seen.update((watermarks, new.key[2]) for new in changed.arrived)
        for key, reason in changed.ignore_reasons.items():
            if reason is None:
                memory.ignore_reasons.pop(self._lineage(key), None)
            else:
                memory.ignore_reasons[self._lineage(key)] = reason

    def _is_read(self, change: Change) -> bool:
        """Without its earlier version, all of a file would seem new."""
        is_late = OUT_OF_TIME in map(self._blobs.reason_to_skip, change.before)
        reason = OUT_OF_TIME if is_late else self._blobs.reason_to_skip(change.after)
        if reason and change.after.exists:
            self.memory.skipped[change.after.path] = reason
        return reason != OUT_OF_TIME

    @functools.cached_property
    def _paths_in_base(self) -> dict[str, list[str]]:
        """By fingerprint."""
        paths = defaultdict(list)
        for sighting in self._base():
            paths[sighting.fingerprint].append(sighting.path)
            if sighting.ignore_reason is not None:
                self.memory.ignored_in_base.add(self._lineage(sighting.key))
        return paths

    def _watermarks(self, path: str) -> str | None:
        if path not in self.memory.watermarks:
            self.memory.watermarks[path] = self._watermarks_of(path)
        return self.memory.watermarks[path]

    def _lineage(self, key: Identity) -> int:
        return self.memory.lineages.setdefault(key, len(self.memory.lineages))
