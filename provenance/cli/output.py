"""Writing a report in the format that was asked for."""

import functools
import os
import sys
from argparse import Namespace
from pathlib import Path

from provenance.cli.failures import ERROR
from provenance.cli.terminal import as_json_text, print_lines, print_text
from provenance.config.folders import write_atomically
from provenance.config.settings import Settings
from provenance.errors import ProvenanceError
from provenance.escaping import line_start
from provenance.evidence import Evidence, Excerpt, explain
from provenance.findings import Report
from provenance.jobs.job import Job
from provenance.reports.text import closing_lines, report_lines, report_text, share_lines


def require_writable(output: Path | None) -> None:
    """Before the work, which can take hours."""
    if output and output.is_dir():
        raise ProvenanceError(f"{output} is a folder. Name a file to write.")
    if output and not os.access(output if output.exists() else output.parent, os.W_OK):
        raise ProvenanceError(f"cannot write {output}. Check that its folder exists and is yours.")


def deliver(report: Report, arguments: Namespace, job: Job) -> None:
    if arguments.output:
        write_atomically(arguments.output, _rendered(report, arguments, job))
        print(*closing_lines(report), *share_lines(report), sep="\n", file=sys.stderr)
    elif arguments.format == "text":
        print_lines(report_lines(report, arguments.all))
    else:
        print_text(_rendered(report, arguments, job))


def exit_status(report: Report, arguments: Namespace) -> int:
    """A run that has not examined everything is never clean."""
    errors = [f"{name}: {reason}" for name, reason in report.failures]
    if report.is_watermarked and not (errors or arguments.exit_zero):
        return 1
    if gaps := [it for it in report.skipped if not it.is_harmless]:
        more = f", nor were {len(gaps) - 1:,} more" if gaps[1:] else ""
        errors.append(
            f"{gaps[0].path} was not examined{more}. Mend that, or list it under `exclude`."
        )
    for error in errors:
        print(f"provenance: error: {line_start(error)}", file=sys.stderr)
    return 0 if report.is_complete else ERROR


def _rendered(report: Report, arguments: Namespace, job: Job) -> str:
    match arguments.format:
        case "text":
            return report_text(report, arguments.all) + "\n"
        case "json":
            from provenance.reports.as_json import report_object

            return as_json_text(report_object(report, arguments.all))
        case "html":
            from provenance.reports.html import report_page

            return report_page(
                report,
                arguments.all,
                functools.partial(by_token, job) if arguments.token_colours else None,
            )
    from provenance.git.worktree import top_of
    from provenance.reports import agent_trace, github, sarif
    from provenance.reports.alerts import Checkout

    checkout = Checkout(top_of(Path()) if report.paths_are_as_named else None)
    if arguments.format == "github":
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            with open(summary, "a", encoding="utf-8") as file:
                file.write(github.job_summary(report, checkout))
        return "".join(f"{line}\n" for line in github.workflow_commands(report, checkout))
    build = sarif.sarif_log if arguments.format == "sarif" else agent_trace.trace_record
    return as_json_text(build(report, checkout))


def by_token(job: Job, settings: Settings | None, excerpt: Excerpt) -> Evidence:
    assert settings
    return explain(job.analyser(settings), excerpt, job.request)
