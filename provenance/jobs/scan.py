"""Examining git histories."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from provenance.cache import Cache
from provenance.config.folders import cache_folder
from provenance.errors import ProvenanceError
from provenance.findings import Failure, Ignored, Origin, Past, Report, Skipped
from provenance.flow import chunks
from provenance.git.attributes import not_ours_at
from provenance.git.history import History, Sighting
from provenance.git.repository import Repository
from provenance.jobs.examination import examine
from provenance.jobs.head_start import HeadStart
from provenance.jobs.job import Job
from provenance.jobs.resumption import resume, save
from provenance.jobs.screening import BULK_CHARACTERS
from provenance.jobs.texts import Texts
from provenance.source.units import Unit


class Range(NamedTuple):
    revisions: Sequence[str] = ("HEAD",)
    pathspecs: Sequence[str] = ()
    since: str | None = None


def scan(repository: Repository, commits: Range, job: Job) -> Report:
    history = History(repository, *commits)
    with Texts(history.reread) as texts:
        with HeadStart(texts, job) as head_start:
            walked = Walked(history, texts, job, head_start)
        return replace(_report({None: walked}, texts, job), tip=next(iter(history.tips), None))


def scan_many(folders: Iterable[tuple[str, Path]], commits: Range, job: Job) -> Report:
    """One report and one correction for all. A repository that fails is named and left out."""
    walks: dict[str | None, Walked] = {}
    failures = []
    with ExitStack() as readers:
        texts = Texts(lambda unit: walks[unit.place.repository].history.reread(unit))
        readers.enter_context(texts)
        with HeadStart(texts, job) as head_start:
            for name, folder in folders:
                try:
                    repository = readers.enter_context(Repository(folder, is_whole=True))
                    history = History(repository, *commits)
                    walks[name] = Walked(history, texts, job, head_start, name)
                    repository.close()
                except ProvenanceError as error:
                    failures.append(Failure(name, str(error).partition("\n")[0]))
        return replace(_report(walks, texts, job), failures=failures)


class Walked:
    """A history's units, and what became of each."""

    def __init__(
        self,
        history: History,
        texts: Texts,
        job: Job,
        head_start: HeadStart,
        name: str | None = None,
    ) -> None:
        self.history, self._name = history, name
        cache = Cache(cache_folder() if job.use_cache else None)
        resume(history, cache)
        waiting = len(history.commits) - history.memory.walked
        for units in chunks(self._walk(texts, job), lambda it: it.characters, BULK_CHARACTERS):
            head_start.offer(functools.partial(self._surely_examined, units, job))
        self._by_lineage: dict[int | None, Sighting] = {}
        self._by_text: dict[str, Sighting] = {}
        for lineage, sighting in history.survivors():
            self._by_lineage.setdefault(lineage, sighting)
            self._by_text.setdefault(sighting.fingerprint, sighting)
        if waiting and job.use_cache:
            save(history, cache)

        self.origins = {
            it.id: Origin(it.id, it.author, it.email, it.date) for it in history.commits
        }
        units, skipped = history.units(), history.memory.skipped
        skipped = {
            p: why for p, why in skipped.items() if history.paths is None or p in history.paths
        }
        paths = {unit.place.path for unit in units} | set(skipped)
        if paths:
            paths |= {sighting.place.path for sighting in self._by_lineage.values()}
        self.excluded = self._excluded(paths, job)
        self.units = [self._last_word(it) for it in units if not self._is_left_out(it)]
        self.skipped = [Skipped(*it, name) for it in skipped.items() if it[0] not in self.excluded]

    @property
    def fingerprints(self) -> Iterable[str]:
        return self._by_text.keys() | {unit.fingerprint for unit in self.history.memory.units}

    def past_of(self, unit: Unit) -> Past:
        origin, survivor = self.origins.get(unit.commit or ""), self._survivor(unit)
        if survivor is None:
            return Past(origin, unit.is_edit)
        edited = survivor.fingerprint != unit.fingerprint
        return Past(origin, unit.is_edit, tip=survivor.place, edited_since=edited)

    def is_newly_ignored(self, unit: Unit) -> bool:
        return bool(self.history.bases) and unit.lineage not in self.history.memory.ignored_in_base

    def comments_on_old_code(self) -> Iterator[Ignored]:
        """New ignore comments on functions that the range did not change."""
        memory = self.history.memory
        known = memory.ignored_in_base | {unit.lineage for unit in memory.units} | {None}
        for lineage, (place, _, reason) in self._by_lineage.items():
            if reason is not None and lineage not in known and place.path not in self.excluded:
                yield Ignored(place._replace(repository=self._name), reason, is_new=True)

    def _walk(self, texts: Texts, job: Job) -> Iterator[Unit]:
        history = self.history
        with job.stage("Reading commits", len(history.commits) - history.memory.walked) as advance:
            for versions in history.walk():
                yield from (texts.keep(*version) for version in versions)
                advance(1)

    def _surely_examined(self, units: list[Unit], job: Job) -> list[Unit]:
        paths = {unit.place.path for unit in units}
        if self.history.paths is not None:
            paths &= self.history.paths
        try:
            paths -= self._excluded(paths, job)
        except ProvenanceError:  # The walk asks git the same, and reports the failure.
            return []
        return [it for it in units if it.place.path in paths and it.fingerprint not in job.baseline]

    def _excluded(self, paths: set[str], job: Job) -> set[str]:
        if not paths:
            return set()
        history = self.history
        top = history.repository.top()
        # The base has the say, so that a range cannot exclude its own files.
        authority = history.repository.newest(history.bases or history.tips)
        marked = not_ours_at(history.repository, authority, paths)
        return marked | {path for path in paths if job.patterns.leave_out(path, top)}

    def _is_left_out(self, unit: Unit) -> bool:
        """Code that moved out of an excluded file counts."""
        if unit.place.path not in self.excluded:
            return False
        survivor = self._survivor(unit)
        return survivor is None or survivor.place.path in self.excluded

    def _survivor(self, unit: Unit) -> Sighting | None:
        return self._by_lineage.get(unit.lineage) or self._by_text.get(unit.fingerprint)

    def _last_word(self, unit: Unit) -> Unit:
        """An ignore comment usually comes later than its function."""
        survivor, last_seen = self._survivor(unit), self.history.memory.ignore_reasons
        reason = survivor.ignore_reason if survivor else last_seen.get(unit.lineage or 0)
        if reason == unit.ignore_reason and self._name is None:
            return unit
        return unit._replace(ignore_reason=reason, place=unit.place._replace(repository=self._name))


def _report(walks: dict[str | None, Walked], texts: Texts, job: Job) -> Report:
    report = examine(
        [unit for walked in walks.values() for unit in walked.units],
        texts,
        job,
        lambda unit: walks[unit.place.repository].past_of(unit),
        lambda unit: walks[unit.place.repository].is_newly_ignored(unit),
    )
    stale = set(job.baseline)
    for walked in walks.values() if stale else ():
        stale -= set(walked.fingerprints)
    ranges = (walked for walked in walks.values() if walked.history.bases and job.honours_ignores)
    return replace(
        report,
        ignored=report.ignored + [it for walked in ranges for it in walked.comments_on_old_code()],
        pools=[
            pool._replace(origin=walks[pool.place.repository].origins.get(pool.commit or ""))
            for pool in report.pools
        ],
        skipped=sorted(item for walked in walks.values() for item in walked.skipped),
        commits=sum(len(walked.history.commits) for walked in walks.values()),
        shallow=any(walked.history.shallow_boundary for walked in walks.values()),
        excluded=sum(len(walked.excluded) for walked in walks.values()),
        stale_baseline=[job.baseline[fingerprint] for fingerprint in sorted(stale)],
    )
