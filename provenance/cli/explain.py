import difflib
import functools
import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from provenance.cli.output import by_token, exit_status
from provenance.cli.setup import open_job
from provenance.cli.terminal import in_colour, print_json, print_lines
from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.evidence import Priority, RequestContext
from provenance.findings import Report
from provenance.git.history import Range
from provenance.git.repository import Repository
from provenance.jobs.check import check
from provenance.jobs.files import file_spans, folder_of
from provenance.jobs.job import Job
from provenance.jobs.scan import scan
from provenance.jobs.verdicts import Plan
from provenance.reports.as_json import finding_object, report_object
from provenance.reports.explanation import explanation_lines, token_evidence
from provenance.reports.heat import Explain
from provenance.reports.text import closing_lines, notice_lines
from provenance.reports.wording import verdict_rule
from provenance.source.spans import Span
from provenance.source.units import make_unit


def run(arguments: Namespace) -> int:
    job, target = (
        replace(open_job(arguments), request=RequestContext(Priority.EDIT)),
        arguments.target,
    )
    explain = functools.cache(functools.partial(by_token, job))
    path, _, wanted = target.rpartition(":")
    is_function = bool(path and wanted) and not os.path.exists(target)
    if is_function:
        report = _of_function(path, wanted, job, explain)
    else:
        report = check([target], job) if os.path.exists(target) else _of_commits(target, job)
    if arguments.format == "json":
        shown = report.findings if is_function else report.flags
        functions = [
            finding_object(it)
            | {
                "token_evidence": token_evidence(
                    it.excerpt, it.place.start_line, explain(it.settings, it.excerpt)
                )
            }
            for it in shown
            if it.excerpt
        ]
        print_json(
            functions[0] if is_function else report_object(report, False) | {"functions": functions}
        )
    else:
        print_lines(explanation_lines(report, explain, in_colour()))
        print_lines(notice_lines(report, show_all=False))
        print_lines(map(Text, [] if is_function else closing_lines(report)))
        print_lines([Text(verdict_rule(report))] * bool(report.flag_count))
    return exit_status(report, arguments)


def _of_function(path: str, wanted: str, job: Job, explain: Explain) -> Report:
    try:
        span = _choose(file_spans(path) or [], path, wanted)
    except UnusableSourceError as error:
        raise ProvenanceError(f"{path}: {error}") from error
    settings = job.configs.required(folder_of(path))
    evidence, rate = explain(settings, span.excerpt), settings.false_alarm_rate
    [found], _, tests, bar = Plan([make_unit(path, span)]).judge(lambda _: evidence, lambda _: rate)
    found = found._replace(excerpt=span.excerpt, settings=settings)
    return Report([found], rate, tests=tests, bar=min(bar, rate))


def _of_commits(target: str, job: Job) -> Report:
    """A merge stands for its branch."""
    with Repository(Path()) as repository:
        try:
            repository.require_commits([target])
        except ProvenanceError as error:
            raise ProvenanceError(
                f"'{target}' is no file, commit or range. "
                "Name a function as FILE:FUNCTION, such as cart.py:Cart.total."
            ) from error
        [tip, *_], bases = repository.ends([target])
        has_parent = not bases and repository.answer("rev-parse", "--verify", "--quiet", f"{tip}^")
        return scan(repository, Range([f"{tip}^..{tip}" if has_parent else target]), job)


def _choose(spans: list[Span], path: str, wanted: str) -> Span:
    if wanted.isdecimal():
        matches = [span for span in spans if int(wanted) in span.lines][-1:]
    else:
        matches = [span for span in spans if span.name == wanted]
        matches = matches or [span for span in spans if span.name.endswith(f".{wanted}")]
    if len(matches) > 1:
        choices = ", ".join(f"{span.name} at {path}:{span.start_line}" for span in matches)
        raise ProvenanceError(f"'{wanted}' could be {choices}. Name one, or its line.")
    if not matches:
        names = [span.name for span in spans if span.is_function]
        nearest = difflib.get_close_matches(wanted, names, n=1, cutoff=0)
        advice = f"Did you mean '{nearest[0]}'?" if nearest else "It has no Python functions."
        raise ProvenanceError(f"{path} has no function '{wanted}'. {advice}")
    return matches[0]
