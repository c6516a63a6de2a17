"""Examining files as they are on disk."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from provenance.baseline import BaselineEntry
from provenance.config.settings import Settings
from provenance.findings import Report, Skipped
from provenance.jobs.examination import examine
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.files import Files, folder_of
from provenance.jobs.job import Job
from provenance.source.names import NO_CONFIG
from provenance.source.spans import Span
from provenance.source.units import make_unit


def check(paths: Sequence[str], job: Job) -> Report:
    files = Files(paths, job.configs)
    folders = dict.fromkeys(map(folder_of, files.paths or paths))
    # A missing key or model is told before any file is read.
    for settings in set(filter(None, map(job.configs.of, folders))) or [job.configs.required(None)]:
        job.analyser(settings)
    report = check_spans(files.spans(job.stage), job)
    return replace(
        report,
        skipped=sorted([*files.skipped, *report.skipped]),
        files=files.examined - len(report.skipped),
        paths_are_as_named=True,
        scanned=[f"The files on disk in {Path(path).resolve().name}" for path in paths],
        excluded=files.excluded,
        other_languages=len(files.other_languages),
        stale_baseline=_stale_entries(files, report, job),
    )


def check_spans(spans: Iterable[tuple[str, Span]], job: Job) -> Report:
    """Each span comes with its path."""

    @functools.cache
    def settings_at(path: str) -> Settings | None:
        return job.configs.of(folder_of(path))

    with ExcerptStore() as excerpts:
        units = [excerpts.keep(make_unit(path, span), span) for path, span in spans]
        report = examine(
            [unit for unit in units if settings_at(unit.place.path)],
            excerpts,
            job,
            lambda unit: settings_at(unit.place.path) or job.configs.required(),
        )
    orphans = {unit.place.path for unit in units if not settings_at(unit.place.path)}
    return replace(report, skipped=[Skipped(path, NO_CONFIG) for path in orphans])


def _stale_entries(files: Files, report: Report, job: Job) -> list[BaselineEntry]:
    """Those whose code was looked for where it was, and then everywhere, and is gone."""
    seen = {*report.loose_fingerprints, *report.loose_fingerprints.values()}
    missing = [
        entry
        for entry in job.baseline.values()
        if not entry.history and not entry.is_among(seen)
        if files.would_have_shown(job.baseline_folder / entry.path)
    ]
    if not missing:
        return []
    from provenance.git.worktree import not_checked_out

    absent = not_checked_out(job.baseline_folder)
    for _, span in Files([str(job.baseline_folder)]).spans():
        seen |= {span.fingerprint, span.loose_fingerprint}
    places = {entry: (job.baseline_folder / entry.path).resolve() for entry in missing}
    return sorted(
        entry
        for entry, place in places.items()
        if not entry.is_among(seen) and absent.isdisjoint([place, *place.parents])
    )
