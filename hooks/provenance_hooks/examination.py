"""Examining a selection within the time budget. The daemon finishes what is left."""

import functools
import logging
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from provenance.cli.output import deliver, exit_status
from provenance.cli.setup import find_setup, new_job
from provenance.config.endpoint import find_endpoint
from provenance.config.settings import Settings
from provenance.daemon.client import choose_analyser, daemon_status, in_ci, reach_daemon
from provenance.errors import ProvenanceError, describe
from provenance.evidence import Analyser, Priority, RequestContext
from provenance.findings import Report
from provenance.git.repository import Repository
from provenance.jobs.hook_record import RECORD_NAME, write_record
from provenance.jobs.job import Job
from provenance.jobs.progress import OutOfTimeError, no_progress, until
from provenance.jobs.selection import Selection, examine_selection
from provenance.reports.text import report_text
from provenance_hooks import waiting
from provenance_hooks.waiting import DEFAULT_SECONDS, STATUS_SECONDS

_QUICK_SECONDS = 1.0
_QUICK_READING_SECONDS, _QUICK_CHARACTERS = 0.15, 12_000
"""The test without a model is bounded by its work, so that a busy machine still gets an answer."""
_READING_SHARE = 0.2
_HAND_OVER_SECONDS = 3.0
_FOLLOWS = "This is a first look. The full result follows, at your next commit and in the editor."
_DOES_NOT_FOLLOW = "This is a first look, and the daemon is not answering. Run `provenance scan`."


class Examination:
    def __init__(
        self, repository: Repository, selection: Selection, arguments: Namespace, started: float
    ) -> None:
        self._repository, self._selection = repository, selection
        self._arguments, self._started = arguments, started
        self._setup = functools.cache(lambda settings: find_setup(settings, arguments))
        self._note = ""

    def run(self) -> int:
        arguments = self._arguments
        waits = arguments.block or arguments.no_daemon or in_ci() or self._selection.whole
        try:
            report = self._in_full(arguments.timeout) if waits else self._promptly()
        except Exception as error:
            self._record(f"Nothing was examined: {describe(error)}")
            raise
        is_empty = not (report.loose_fingerprints or report.skipped or report.ignored or self._note)
        if is_empty and arguments.format == "text" and not arguments.output:
            return 0
        deliver(report, arguments, self._job(None))
        if self._note:
            waiting.say(self._note, arguments)
        if self._note != _FOLLOWS:  # Or the daemon may have written a later one by now.
            self._record_report(report)
        return exit_status(report, arguments) if arguments.block else 0

    def _promptly(self) -> Report:
        """The full test if there is time for it, and otherwise the one without a model."""
        budget = self._arguments.timeout
        if budget is None:
            budget = DEFAULT_SECONDS if self._is_warm() else _QUICK_SECONDS
        if budget > _QUICK_SECONDS:
            report = self._in_full(budget - _QUICK_SECONDS)
            if not (report.unexamined or report.is_provisional):
                return report
        with ThreadPoolExecutor(1) as thread:
            starting = functools.cache(
                lambda: thread.submit(reach_daemon, until(_HAND_OVER_SECONDS))
            )
            report = self._first_look(min(budget / _QUICK_SECONDS, 1), starting)
            if not report.is_provisional:
                return report
            self._note = _DOES_NOT_FOLLOW
            with suppress(OutOfTimeError):
                if not starting().result():
                    self._note = ""
                    return self._in_full(None, in_process=True)
                self._hand_over(report)
        return report

    def _in_full(self, seconds: float | None, in_process: bool = False) -> Report:
        return examine_selection(self._repository, self._selection, self._job(seconds, in_process))

    def _first_look(self, share: float, start_daemon: Callable[[], object]) -> Report:
        def analyser(settings: Settings) -> Analyser:
            setup = self._setup(settings)
            start_daemon()
            return choose_analyser(setup.without_scorers(), in_process=True)

        job = replace(
            new_job(self._arguments, analyser),
            stage=no_progress,
            reading_seconds=share * _QUICK_READING_SECONDS,
            most_characters=int(share * _QUICK_CHARACTERS),
        )
        report = examine_selection(self._repository, self._selection, job)
        used = filter(None, {found.settings for found in report.findings})
        needs_a_model = any(self._setup(settings).has_scorer for settings in used)
        is_provisional = report.is_provisional or needs_a_model or bool(report.unexamined)
        return replace(report, is_provisional=is_provisional)

    def _hand_over(self, report: Report) -> None:
        setups = {settings.file: self._setup(settings).as_json() for settings in report.configs}
        self._record_report(report, _FOLLOWS)
        with suppress(ProvenanceError, OSError):
            job, checkpoint = self._job(None), until(_HAND_OVER_SECONDS)
            waiting.hand_over(self._repository, self._selection, job, setups, checkpoint)
            self._note = _FOLLOWS

    def _job(self, seconds: float | None, in_process: bool = False) -> Job:
        """`seconds` count from the hook's start."""
        request = RequestContext(Priority.COMMIT)
        if seconds is not None:
            request = RequestContext(
                Priority.COMMIT, until(self._started + seconds - time.monotonic())
            )
        in_process = in_process or self._arguments.no_daemon
        job = new_job(
            self._arguments,
            lambda it: choose_analyser(self._setup(it), in_process, request=request),
        )
        if seconds is None:
            return replace(job, request=request)
        return replace(
            job, request=request, stage=no_progress, reading_seconds=seconds * _READING_SHARE
        )

    def _is_warm(self) -> bool:
        """Whether a daemon has the models that these changes are likely to need."""
        try:
            status = daemon_status(until(STATUS_SECONDS))
        except OutOfTimeError:
            return False
        if status is None or find_endpoint(self._arguments.scorer_endpoint):
            return status is not None
        top, configs = self._repository.top(), self._job(None).configs
        folders = {(top / change.after.path).parent for change in self._selection.changes}
        likely = filter(None, map(configs.of, folders or [Path()]))
        needed = {profile.scorer_name for settings in likely for profile in settings.profiles}
        return needed - {None} <= {loaded["model"] for loaded in status["models"]}

    def _record_report(self, report: Report, note: str = "") -> None:
        text = f"{report_text(report)}\n{note or self._note}".rstrip()
        self._record(text, report.flag_count, report.is_complete)

    def _record(self, text: str, flagged: int = 0, complete: bool = False) -> None:
        try:
            write_record(self._repository.git_folder / RECORD_NAME, text, flagged, complete)
        except OSError as error:
            logging.getLogger(__name__).warning("the editor will not see this result: %s", error)
