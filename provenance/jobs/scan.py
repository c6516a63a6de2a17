"""Examining git histories."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from provenance.config.lookup import Configs
from provenance.errors import ProvenanceError
from provenance.findings import Failure, Report
from provenance.git.history import History, Range
from provenance.git.repository import Repository
from provenance.jobs.examination import examine
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.walk import Walk


def scan(repository: Repository, commits: Range, job: Job) -> Report:
    walk = Walk(History(repository, commits), job)
    with ExcerptStore(walk.reread) as excerpts:
        walk.read(excerpts)
        if not walk.units and (settings := job.configs.of(None)):
            job.analyser(settings)  # A missing key is an error even so.
        report = _report({None: walk}, commits, excerpts, job)
    return replace(report, tip=next(iter(walk.history.tips), None))


def scan_many(folders: Iterable[tuple[str, Path]], commits: Range, job: Job) -> Report:
    """One config, report and correction for all. A repository that fails is named and left out."""
    settings = job.configs.required()
    job.analyser(settings)
    job = replace(job, configs=Configs(Path(settings.file)))
    walks: dict[str | None, Walk] = {}
    failures = []
    with ExitStack() as resources:
        excerpts = ExcerptStore(lambda unit: walks[unit.place.repository].reread(unit))
        resources.enter_context(excerpts)
        for name, folder in folders:
            try:
                repository = resources.enter_context(Repository(folder, is_whole=True))
                walk = Walk(History(repository, commits), job, name)
                walk.read(excerpts)
                walks[name] = walk
            except ProvenanceError as error:
                failures.append(Failure(name, str(error).partition("\n")[0]))
        return replace(_report(walks, commits, excerpts, job), failures=failures)


def _report(
    walks: dict[str | None, Walk], commits: Range, excerpts: ExcerptStore, job: Job
) -> Report:
    report = examine(
        [unit for walk in walks.values() for unit in walk.units],
        excerpts,
        job,
        lambda unit: walks[unit.place.repository].changes.settings_of(unit),
        lambda unit: walks[unit.place.repository].past_of(unit),
        lambda unit: walks[unit.place.repository].is_newly_ignored(unit),
        lambda unit: walks[unit.place.repository].series_of(unit),
    )
    for walk in walks.values():
        report = walk.changes.noted_in(report, walk.history.covers)
    ranges = (walk for walk in walks.values() if walk.history.bases and job.honours_ignores)
    histories = [walk.history for walk in walks.values()]
    dates = [commit.date[:10] for history in histories for commit in history.commits]
    return replace(
        report,
        ignored=report.ignored + [it for walk in ranges for it in walk.comments_on_old_code()],
        pools=[
            pool._replace(origin=walks[pool.place.repository].origin_of(pool))
            for pool in report.pools
        ],
        skipped=sorted(item for walk in walks.values() for item in walk.skipped),
        commits=sum(len(walk.history.commits) for walk in walks.values()),
        since=_first(history.since for history in histories),
        until=_first(history.until for history in histories),
        dates=(min(dates), max(dates)) if dates else None,
        scanned=[_in_words(name, walk.history, commits) for name, walk in walks.items()],
        shallow=any(walk.history.shallow_boundary for walk in walks.values()),
        stale_baseline=sorted(
            entry
            for entry in job.baseline.values()
            if walks and all(walk.shows_to_be_gone(entry) for walk in walks.values())
        ),
    )


def _first(moments: Iterable[datetime | None]) -> str | None:
    return next((moment.isoformat(timespec="seconds") for moment in moments if moment), None)


def _in_words(name: str | None, history: History, commits: Range) -> str:
    paths = ["--", *commits.pathspecs] if commits.pathspecs else []
    tips = ", ".join(tip[:10] for tip in history.tips)
    name = name or history.repository.top().name
    return f"{name}: {' '.join([*commits.revisions, *paths])}, up to commit {tips}"
