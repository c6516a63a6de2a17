"""Walking a history: its units, and what became of each."""

import bisect
import functools
from collections.abc import Iterator

from provenance.baseline import BaselineEntry
from provenance.findings import Ignored, Origin, Past, Pool, PoolKind, Skipped
from provenance.git.history import History
from provenance.git.repository import Commit, Entry
from provenance.git.sightings import Sighting, sightings
from provenance.jobs.changes import Changes
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.resumption import resume, save
from provenance.jobs.verdicts import Label
from provenance.source.spans import Span
from provenance.source.units import Unit


class Walk:
    def __init__(self, history: History, job: Job, name: str | None = None) -> None:
        """`name` tells it from other repositories in the report."""
        self.history, self._job, self._name = history, job, name
        repository, base = history.repository, history.named_base
        tips = [entry for commit in history.tips for entry in repository.entries(commit)]
        self.changes = Changes(repository, job, base, history.bases, tips)
        self.changes.scope.require_a_config()
        self.units: list[Unit] = []
        self.skipped: list[Skipped] = []
        self._origins = {commit.id: self._origin(commit) for commit in history.commits}

    def read(self, excerpts: ExcerptStore) -> None:
        """Finds the units whose text was ever in the chosen paths."""
        history, novelty, job = self.history, self.changes.novelty, self._job
        resume(history, self.changes, job.cache)
        waiting = history.commits[novelty.memory.walked :]
        with job.stage("Reading commits", len(waiting)) as advance:
            for commit, changes in history.repository.changes(waiting):
                origin = "" if commit in history.shallow_boundary else commit.id
                for unit, span in novelty.versions(origin, changes):
                    excerpts.keep(unit, span)
                advance(1)
        if waiting and job.use_cache:
            save(history, self.changes, job.cache)
        memory, covers = self.changes.novelty.memory, self.history.covers
        there = {fingerprint for path, _, fingerprint in memory.lineages if covers(path)}
        self.units = [self._last_word(unit) for unit in memory.units if unit.fingerprint in there]
        self.skipped = [it._replace(repository=self._name) for it in self.changes.skipped(covers)]
        self.history.repository.close()

    def _origin(self, commit: Commit) -> Origin:
        merge, message = self.history.merges.get(commit.id, commit), commit.message
        request = message.request or merge.message.request
        return Origin(commit.id, commit.author, commit.email, commit.date, message.subject, request)

    def origin_of(self, pool: Pool) -> Origin | None:
        return self._origins.get(pool.commit or "")

    def series_of(self, unit: Unit) -> Iterator[Label]:
        history = self.history
        if merge := history.merges.get(unit.commit or ""):
            yield PoolKind.BRANCH, merge.id
        if history.bases or history.until:
            yield PoolKind.RANGE, history.commits[-1].id

    def reread(self, unit: Unit) -> Span:
        place = unit.place
        spans = self.changes.blobs.spans(Entry(place.path, "100644", unit.blob))
        here = place.cell or 0, place.start_line
        index = bisect.bisect_left(spans, here, key=lambda span: (span.cell or 0, span.start_line))
        return spans[index]

    def shows_to_be_gone(self, entry: BaselineEntry) -> bool:
        """Whether its code was looked for, and not found."""
        history, scope = self.history, self.changes.scope
        is_whole = not (
            history.bases or history.named_base or history.shallow_boundary or history.until
        )
        if entry.is_among(self._fingerprints) or (entry.history and not is_whole):
            return False
        place = (self._job.baseline_folder / entry.path).resolve()
        if not place.is_relative_to(scope.top):
            return self._name is not None
        path, memory = place.relative_to(scope.top).as_posix(), self.changes.novelty.memory
        return path not in memory.skipped and scope.watermarks_of(path) is not None

    def past_of(self, unit: Unit) -> Past:
        origin, survivor = self._origins.get(unit.commit or ""), self._survivor(unit)
        if survivor is None:
            return Past(origin, unit.is_edit)
        edited = survivor.fingerprint != unit.fingerprint
        return Past(origin, unit.is_edit, tip=survivor.place, edited_since=edited)

    def is_newly_ignored(self, unit: Unit) -> bool:
        in_base = self.changes.novelty.memory.ignored_in_base
        return bool(self.history.bases) and unit.lineage not in in_base

    def comments_on_old_code(self) -> Iterator[Ignored]:
        """New ignore comments on functions that the range did not change."""
        memory = self.changes.novelty.memory
        known = memory.ignored_in_base | {unit.lineage for unit in memory.units}
        for lineage, it in self._survivors[0].items():
            if it.ignore_reason is not None and lineage not in known:
                yield Ignored(
                    it.place._replace(repository=self._name), it.ignore_reason, is_new=True
                )

    @functools.cached_property
    def _fingerprints(self) -> set[str]:
        """Of both kinds, for what the tips hold and what the range brought in."""
        found: list[Sighting | Unit] = [
            *self._survivors[1].values(),
            *self.changes.novelty.memory.units,
        ]
        return {it.fingerprint for it in found} | {it.loose_fingerprint for it in found}

    @functools.cached_property
    def _survivors(self) -> tuple[dict[int | None, Sighting], dict[str, Sighting]]:
        """What the tips hold: by lineage if the walk met it, and by fingerprint."""
        by_lineage: dict[int | None, Sighting] = {}
        by_text: dict[str, Sighting] = {}
        memory = self.changes.novelty.memory
        # Those that changed come first, in case time runs out.
        entries = sorted(self.changes.tip, key=lambda entry: entry.path not in memory.changed)
        examined = (it for it in entries if memory.watermarks.get(it.path, "not met") is not None)
        for sighting in sightings(examined, self.changes.blobs, self._job.cache):
            if (lineage := memory.lineages.get(sighting.key)) is not None:
                by_lineage.setdefault(lineage, sighting)
            by_text.setdefault(sighting.fingerprint, sighting)
        return by_lineage, by_text

    def _survivor(self, unit: Unit) -> Sighting | None:
        by_lineage, by_text = self._survivors
        return by_lineage.get(unit.lineage) or by_text.get(unit.fingerprint)

    def _last_word(self, unit: Unit) -> Unit:
        """An ignore comment usually comes later than its function."""
        survivor, last_seen = self._survivor(unit), self.changes.novelty.memory.ignore_reasons
        reason = survivor.ignore_reason if survivor else last_seen.get(unit.lineage or 0)
        if reason == unit.ignore_reason and self._name is None:
            return unit
        return unit._replace(ignore_reason=reason, place=unit.place._replace(repository=self._name))
