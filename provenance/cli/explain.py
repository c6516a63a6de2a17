import difflib
from argparse import Namespace

from provenance.cli.setup import find_setup, open_analyser
from provenance.cli.terminal import in_colour, print_json, print_lines
from provenance.config.lookup import load_settings
from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.evidence import Priority, RequestContext, explain
from provenance.findings import Verdict
from provenance.jobs.files import file_spans, folder_of
from provenance.jobs.verdicts import Plan
from provenance.reports.explanation import explanation_lines, explanation_object
from provenance.source.spans import Span
from provenance.source.units import make_unit


def run(arguments: Namespace) -> int:
    path, _, wanted = arguments.target.rpartition(":")
    if not path or not wanted:
        raise ProvenanceError("name a function as FILE:FUNCTION, such as cart.py:Cart.total.")
    try:
        span = _choose(file_spans(path) or [], path, wanted)
    except UnusableSourceError as error:
        raise ProvenanceError(f"{path}: {error}") from error
    settings = load_settings(arguments.config, folder_of(path))
    analyser = open_analyser(find_setup(settings, arguments), arguments)
    evidence = explain(analyser, span.excerpt, RequestContext(Priority.EDIT))
    plan = Plan([make_unit(path, span)])
    [found], _ = plan.judge(lambda _: evidence, lambda _: settings.false_alarm_rate)
    if arguments.format == "json":
        print_json(explanation_object(found, span))
    else:
        print_lines(explanation_lines(found, span, in_colour()))
    return int(found.verdict == Verdict.WATERMARKED)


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
