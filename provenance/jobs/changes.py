"""Reading what changed in a repository, for `scan` and the hook alike."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provenance.config.settings import Settings
from provenance.findings import Report, Skipped
from provenance.git.blobs import Blobs
from provenance.git.novelty import Novelty
from provenance.git.repository import Entry, Repository
from provenance.git.sightings import Sighting, sightings
from provenance.jobs.job import Job
from provenance.jobs.scope import Scope
from provenance.source.names import NO_CONFIG, OUT_OF_TIME, is_other_language
from provenance.source.units import Unit


class Changes:
    def __init__(
        self,
        repository: Repository,
        job: Job,
        authority: str | None,
        bases: Sequence[str],
        tip: Sequence[Entry],
    ) -> None:
        """The commit `authority` has the configs, and `bases` the code that is not new."""
        self._job, self.tip = job, tip
        entries = functools.cache(lambda commit: list(repository.entries(commit)))
        self.scope = Scope(repository, job.configs, entries(authority) if authority else None, tip)
        # Each has an allowance of time, so that a large base cannot use up that of the changes.
        self.blobs, self._old_blobs = (
            Blobs(repository, self.scope.is_reencoded, job.reading_seconds) for _ in range(2)
        )

        def base() -> Iterator[Sighting]:
            listed = (entry for commit in bases for entry in entries(commit))
            return sightings(listed, self._old_blobs, job.cache)

        self.novelty = Novelty(self.blobs, base, self.scope.watermarks_of)

    @property
    def ran_out_of_time(self) -> bool:
        return self.blobs.ran_out_of_time or self._old_blobs.ran_out_of_time

    def settings_of(self, unit: Unit) -> Settings:
        return self.scope.settings_of(unit.place.path) or self._job.configs.required()

    def skipped(self, covers: Callable[[str], bool]) -> Iterator[Skipped]:
        memory, in_tip = self.novelty.memory, {entry.path: entry for entry in self.tip}
        for path, reason in memory.skipped.items():
            now = self.blobs.reason_to_skip(in_tip[path]) if path in in_tip else None
            if covers(path):
                is_gone = not now and reason != OUT_OF_TIME
                yield Skipped(path, now or reason, is_gone=is_gone)
        for path in filter(covers, self._untested()):
            entry = in_tip.get(path)
            is_python = entry and (self.blobs.is_python(entry) or self.blobs.reason_to_skip(entry))
            if is_python and not self.scope.leaves_out(path):
                yield Skipped(path, NO_CONFIG)

    def noted_in(self, report: Report, covers: Callable[[str], bool]) -> Report:
        """The report, with what was passed over here added to it."""
        others = filter(is_other_language, filter(covers, self.novelty.memory.changed))
        excluded = filter(self.scope.leaves_out, filter(covers, self._untested()))
        overruled = (self.scope.name(Path(file)) for file in self.scope.overruled)
        memory = self.novelty.memory
        tested = (path for path in memory.changed if covers(path) and memory.watermarks.get(path))
        return replace(
            report,
            excluded=report.excluded + len(list(excluded)),
            other_languages=report.other_languages + len(list(others)),
            overruled_configs=report.overruled_configs + sorted(overruled),
            configs=report.configs | set(filter(None, map(self.scope.settings_of, tested))),
            is_provisional=report.is_provisional or self.ran_out_of_time,
        )

    def _untested(self) -> list[str]:
        memory = self.novelty.memory
        return [path for path, it in memory.watermarks.items() if not it and path in memory.changed]
