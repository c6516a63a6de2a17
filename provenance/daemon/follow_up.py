"""Finishing, in the daemon, what the hook had no time for."""

import functools
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from provenance.baseline import BaselineEntry
from provenance.config.lookup import Configs
from provenance.config.settings import Settings
from provenance.errors import ProvenanceError, describe
from provenance.evidence import Analyser, RequestContext
from provenance.git.repository import Repository
from provenance.jobs.hook_record import RECORD_NAME, write_record
from provenance.jobs.job import Job
from provenance.jobs.selection import Selection, examine_selection
from provenance.reports.text import report_text

_OPTIONS = ("may_screen", "honours_ignores", "use_cache")


class FollowUp(NamedTuple):
    """Plain data. The set-ups hold keys, so it travels only over the daemon's socket."""

    record: str
    """The file that waits for the next commit."""
    title: str
    top: str
    git_variables: dict[str, str]
    selection: Any
    setups: dict[str, Any]
    """By config file."""
    configs: list[str | None]
    baseline: list[Any]
    options: dict[str, Any]

    @staticmethod
    def describe_job(job: Job) -> tuple[list[str | None], list[Any], dict[str, Any]]:
        places = job.configs.chosen, job.configs.start, job.configs.own
        options = {name: getattr(job, name) for name in _OPTIONS}
        return [str(it) if it else None for it in places], list(job.baseline.values()), options

    def finish(self, analyser_of: Callable[[Any], Analyser], request: RequestContext) -> None:
        """Whatever happens, the record says so."""

        def analyser(settings: Settings) -> Analyser:
            if settings.file not in self.setups:
                raise ProvenanceError(f"{settings.file} has changed since.")
            return analyser_of(self.setups[settings.file])

        chosen, start, own = (Path(it) if it else None for it in self.configs)
        job = Job(
            Configs(chosen, start, own),
            functools.cache(analyser),
            request=request,
            lists_all=False,
            baseline={row[0]: BaselineEntry(*row) for row in self.baseline},
            **self.options,
        )
        try:
            with Repository(Path(self.top), self.git_variables) as repository:
                report = examine_selection(repository, Selection.from_json(self.selection), job)
            text, flagged, is_complete = report_text(report), report.flag_count, report.is_complete
        except Exception as error:
            text, flagged, is_complete = f"It failed: {describe(error)}", 0, False
        waiting = Path(self.record)
        for path in (waiting, waiting.parent.with_name(RECORD_NAME)):
            with suppress(OSError):  # The repository may be gone.
                write_record(
                    path, f"The full result for {self.title}:\n{text}", flagged, is_complete
                )
