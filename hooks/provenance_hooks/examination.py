"""Scoring a selection within the time budget, and reporting it."""

import logging
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from provenance.cli.failures import ERROR
from provenance.cli.output import deliver
from provenance.cli.setup import find_setup, new_job
from provenance.cli.terminal import progress_bar
from provenance.config.settings import load_settings
from provenance.daemon.client import choose_measurer, in_ci
from provenance.errors import describe
from provenance.evidence import Caller, Priority
from provenance.findings import Report, Skipped
from provenance.git.attributes import not_ours
from provenance.git.repository import Repository
from provenance.jobs.examination import examine
from provenance.jobs.hook_record import RECORD_NAME, write_record
from provenance.jobs.job import Job
from provenance.jobs.progress import OutOfTimeError, no_progress
from provenance.jobs.texts import Texts
from provenance.reports.text import report_lines
from provenance_hooks.selection import Selection


def examine_selection(
    selection: Selection,
    repository: Repository,
    arguments: Namespace,
    started: float,
    default_seconds: float,
) -> int:
    seconds = arguments.timeout
    if seconds is None and not (arguments.block or arguments.no_daemon or in_ci()):
        seconds = default_seconds
    try:
        job = _job(arguments, None if seconds is None else started + seconds)
        report = _report(selection, repository, job)
    except Exception as error:
        _record(repository, f"Nothing was examined: {describe(error)}", 0, complete=False)
        raise
    status = deliver(report, arguments, job)

    is_complete = not report.unexamined and all(skip.is_harmless for skip in report.skipped)
    text = "\n".join(line.plain for line in report_lines(report, show_all=False))
    _record(repository, text, len(report.flags) + len(report.telling_pools), is_complete)
    if not arguments.block:
        return 0
    return status or (0 if is_complete else ERROR)


def _job(arguments: Namespace, deadline: float | None) -> Job:
    def checkpoint() -> None:
        if deadline is not None and time.monotonic() > deadline:
            raise OutOfTimeError

    settings = load_settings(arguments.config, Path())
    measurer = choose_measurer(find_setup(settings, arguments), arguments.no_daemon)
    return replace(
        new_job(settings, arguments, measurer),
        stage=progress_bar if deadline is None else no_progress,
        caller=Caller(Priority.COMMIT, checkpoint),
        may_screen=False,
    )


def _report(selection: Selection, repository: Repository, job: Job) -> Report:
    paths = {unit.place.path for unit, _ in selection.units} | {p for p, _ in selection.skipped}
    top = repository.top()
    inside = (path for path in paths if not path.startswith(("..", "/")))
    excluded = not_ours(Repository(top), inside)
    excluded |= {path for path in paths if job.patterns.leave_out(path, top)}
    with Texts() as texts:
        units = [
            texts.keep(*pair) for pair in selection.units if pair[0].place.path not in excluded
        ]
        report = examine(units, texts, job)
    skipped = [Skipped(*item) for item in selection.skipped if item[0] not in excluded]
    return replace(report, skipped=skipped, files=selection.files, excluded=len(excluded))


def _record(repository: Repository, text: str, flagged: int, complete: bool) -> None:
    try:
        write_record(repository.private_path(RECORD_NAME), text, flagged, complete)
    except OSError as error:
        logging.getLogger(__name__).warning("the editor will not see this result: %s", error)
