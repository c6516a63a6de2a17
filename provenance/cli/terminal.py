"""Results go to standard output, and progress to standard error."""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from provenance.findings import Report
from provenance.jobs.pipeline import Advance
from provenance.reports.as_json import report_object
from provenance.reports.text import report_lines

_BURST_SECONDS = 0.5


def in_colour() -> bool:
    console = Console()
    return console.color_system is not None and not console.no_color


def print_lines(lines: Iterable[Text]) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    console = Console(soft_wrap=True) if in_colour() else None
    for line in lines:
        if console:
            console.print(line)
        else:
            print(line.plain)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_report(report: Report, format: str, show_all: bool) -> None:
    if format == "json":
        print_json(report_object(report, show_all))
    else:
        print_lines(report_lines(report, show_all))


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress

    columns = (*progress.Progress.get_default_columns(), progress.TextColumn("left"))
    console = Console(stderr=True)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        first = None

        def advance(amount: int) -> None:
            nonlocal first
            first = first or time.monotonic()
            bar.advance(task, amount)
            # Cached and too-short functions come in a burst, which says nothing about the rest.
            if time.monotonic() - first < _BURST_SECONDS:
                bar.reset(task, completed=int(bar.tasks[0].completed))

        yield advance
