"""Examining git histories."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from provenance.config.lookup import Configs
from provenance.errors import ProvenanceError
from provenance.findings import Failure, Report
from provenance.flow import chunks
from provenance.git.history import History, Range
from provenance.git.repository import Repository
from provenance.jobs.examination import examine
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.head_start import HeadStart
from provenance.jobs.job import Job
from provenance.jobs.screening import BULK_CHARACTERS
from provenance.jobs.walk import Walk


def scan(repository: Repository, commits: Range, job: Job) -> Report:
    walk = Walk(History(repository, commits), job)
    with ExcerptStore(walk.reread) as texts:
        with HeadStart(texts, job) as head_start:
            _read(walk, texts, head_start)
        if not walk.units and (settings := job.configs.of(None)):
            job.measurer(settings)  # A missing key is an error even so.
        report = _report({None: walk}, texts, job)
    return replace(report, tip=next(iter(walk.history.tips), None))


def scan_many(folders: Iterable[tuple[str, Path]], commits: Range, job: Job) -> Report:
    """One config, report and correction for all. A repository that fails is named and left out."""
    settings = job.configs.required()
    job.measurer(settings)
    job = replace(job, configs=Configs(Path(settings.file)))
    walks: dict[str | None, Walk] = {}
    failures = []
    with ExitStack() as resources:
        texts = ExcerptStore(lambda unit: walks[unit.place.repository].reread(unit))
        resources.enter_context(texts)
        with HeadStart(texts, job) as head_start:
            for name, folder in folders:
                try:
                    repository = resources.enter_context(Repository(folder, is_whole=True))
                    walk = Walk(History(repository, commits), job, name)
                    _read(walk, texts, head_start)
                    walks[name] = walk
                except ProvenanceError as error:
                    failures.append(Failure(name, str(error).partition("\n")[0]))
        return replace(_report(walks, texts, job), failures=failures)


def _read(walk: Walk, texts: ExcerptStore, head_start: HeadStart) -> None:
    kept = (texts.keep(*version) for version in walk.versions())
    wanted = (unit for unit in kept if walk.history.covers(unit.place.path))
    for units in chunks(wanted, lambda unit: unit.characters, BULK_CHARACTERS):
        head_start.offer(units, walk.changes.settings_of)
    walk.finish()


def _report(walks: dict[str | None, Walk], texts: ExcerptStore, job: Job) -> Report:
    report = examine(
        [unit for walk in walks.values() for unit in walk.units],
        texts,
        job,
        lambda unit: walks[unit.place.repository].changes.settings_of(unit),
        lambda unit: walks[unit.place.repository].past_of(unit),
        lambda unit: walks[unit.place.repository].is_newly_ignored(unit),
    )
    for walk in walks.values():
        report = walk.changes.noted_in(report, walk.history.covers)
    ranges = (walk for walk in walks.values() if walk.history.bases and job.honours_ignores)
    moments = (walk.history.since for walk in walks.values())
    return replace(
        report,
        ignored=report.ignored + [it for walk in ranges for it in walk.comments_on_old_code()],
        pools=[
            pool._replace(origin=walks[pool.place.repository].origins.get(pool.commit or ""))
            for pool in report.pools
        ],
        skipped=sorted(item for walk in walks.values() for item in walk.skipped),
        commits=sum(len(walk.history.commits) for walk in walks.values()),
        since=next((moment.isoformat(timespec="seconds") for moment in moments if moment), None),
        shallow=any(walk.history.shallow_boundary for walk in walks.values()),
        stale_baseline=sorted(
            entry
            for entry in job.baseline.values()
            if walks and all(walk.shows_to_be_gone(entry) for walk in walks.values())
        ),
    )
