"""Scoring a selection within the time budget, and reporting it."""

import logging
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from provenance.cli.failures import ERROR
from provenance.cli.setup import find_setup
from provenance.cli.terminal import print_report, progress_bar
from provenance.config.settings import load_settings
from provenance.daemon.client import choose_measurer, in_ci
from provenance.errors import describe
from provenance.evidence import Caller, Priority
from provenance.findings import Report, Skipped
from provenance.git.repository import Repository
from provenance.jobs.check import examine
from provenance.jobs.hook_record import RECORD_NAME, write_record
from provenance.jobs.pipeline import OutOfTimeError, no_progress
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
        report = _report(selection, arguments, None if seconds is None else started + seconds)
    except Exception as error:
        _record(repository, f"Nothing was examined: {describe(error)}", 0, complete=False)
        raise
    print_report(report, arguments.format, arguments.all)

    is_complete = not report.unexamined and all(skip.is_harmless for skip in report.skipped)
    text = "\n".join(line.plain for line in report_lines(report, show_all=False))
    _record(repository, text, sum(found.verdict.is_flag for found in report.findings), is_complete)
    if not arguments.block:
        return 0
    return report.exit_status or (0 if is_complete else ERROR)


def _report(selection: Selection, arguments: Namespace, deadline: float | None) -> Report:
    def checkpoint() -> None:
        if deadline is not None and time.monotonic() > deadline:
            raise OutOfTimeError

    settings = load_settings(arguments.config, Path())
    measurer = choose_measurer(find_setup(settings, arguments), arguments.no_daemon)
    stage = progress_bar if deadline is None else no_progress
    caller = Caller(Priority.COMMIT, checkpoint)
    report = examine(selection.spans, measurer, settings.false_alarm_rate, stage, caller)
    skipped = [Skipped(*item) for item in selection.skipped]
    return replace(report, skipped=skipped, files=selection.files)


def _record(repository: Repository, text: str, flagged: int, complete: bool) -> None:
    try:
        write_record(repository.private_path(RECORD_NAME), text, flagged, complete)
    except OSError as error:
        logging.getLogger(__name__).warning("the editor will not see this result: %s", error)
