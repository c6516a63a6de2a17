"""Results go to standard output, and progress to standard error."""

import io
import json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from provenance.jobs.progress import Advance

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


def print_text(text: str) -> None:
    """In UTF-8, whatever the terminal's encoding."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def as_json_text(value: object) -> str:
    return json.dumps(value, indent=2, allow_nan=False) + "\n"


def print_json(value: object) -> None:
    print(as_json_text(value), end="")


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Advance]:
    if not total or not sys.stderr.isatty():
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
