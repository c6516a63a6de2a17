"""The Python interface. Everything else in the package may change."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import Setup
from provenance.config.keys import find_key, parse_key
from provenance.config.lookup import Configs
from provenance.config.marks import mark_of
from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.findings import Finding, Pool, Report, Verdict
from provenance.git.history import Range
from provenance.git.repository import Repository
from provenance.jobs.check import check, check_spans
from provenance.jobs.job import Job
from provenance.jobs.scan import scan
from provenance.reports.as_json import report_object
from provenance.source.files import text_spans

if TYPE_CHECKING:
    from provenance.marking.processor import MarkProcessor

__all__ = [
    "Detector",
    "Finding",
    "Pool",
    "ProvenanceError",
    "Report",
    "Verdict",
    "as_json",
    "load",
    "logits_processor",
]

AnyPath = str | os.PathLike[str]


class Detector:
    """Made by `load`. It scores in this process, and keeps the model once it has needed it."""

    def __init__(self, job: Job) -> None:
        self._job = job

    def check_source(self, source: str, path: str = "<source>") -> Report:
        try:
            spans = text_spans(source)
        except UnusableSourceError as error:
            raise ProvenanceError(f"{path}: {error}") from error
        return replace(check_spans(((path, span) for span in spans), self._job), files=1)

    def check(self, path: AnyPath, *more: AnyPath) -> Report:
        return check([os.fspath(each) for each in (path, *more)], self._job)

    def scan(
        self,
        repository: AnyPath = ".",
        revisions: str = "HEAD",
        *,
        paths: Sequence[str] = (),
        since: str | None = None,
        until: str | None = None,
    ) -> Report:
        with Repository(Path(repository)) as opened:
            return scan(opened, Range(revisions.split(), paths, since, until), self._job)


def load(
    config: AnyPath | None = None,
    *,
    device: str = "auto",
    download: bool = False,
    use_cache: bool = True,
    exhaustive: bool = False,
    scorer_endpoint: str | None = None,
) -> Detector:
    """Settings and keys are found as the command line finds them."""
    configs = Configs(Path(config) if config else None)
    scorers = LocalScorers()
    options = device, download, use_cache, None, scorer_endpoint
    analyser = functools.cache(lambda it: LocalAnalyser(Setup.find(it, *options), scorers))
    analyser(configs.required())
    return Detector(
        Job(configs, analyser, may_screen=not exhaustive, use_cache=use_cache, estimates_share=True)
    )


def logits_processor(tokenizer: Any, config: AnyPath | None = None) -> "MarkProcessor":
    """For `generate` of transformers. It writes the first profile's mark."""
    settings = Configs(Path(config) if config else None).required()
    profile = settings.profile(None)
    mark = mark_of(profile, parse_key(find_key(profile, settings), profile, "the key"))

    from provenance.marking.processor import MarkProcessor

    return MarkProcessor(functools.partial(mark.rule, tokenizer))


def as_json(report: Report, *, show_all: bool = False) -> dict[str, Any]:
    """What `--format json` prints."""
    return report_object(report, show_all)
