"""`provenance-hook`. It runs at every commit, so it imports only what each run needs."""

import argparse
import os
import sys
import time
from pathlib import Path

from provenance.cli.arguments import add_report_options
from provenance.cli.failures import ERROR, run_guarded
from provenance.git.command import Git
from provenance.source.names import may_be_python

DEFAULT_SECONDS = 5.0


def main() -> int:
    started = time.monotonic()
    words = sys.argv[1:]
    if words[:1] == ["install"] or words == ["uninstall"]:
        from provenance_hooks.installation import install, uninstall

        _parser().parse_args(words[1:])
        return run_guarded(uninstall if words == ["uninstall"] else lambda: install(words[1:]))
    arguments = _parser().parse_args(words)
    return run_guarded(lambda: _run(arguments, started), ERROR if arguments.block else 0)


def _run(arguments: argparse.Namespace, started: float) -> int:
    may_be_silent = arguments.format == "text" and not arguments.output
    paths = arguments.files or (None if "PRE_COMMIT_TO_REF" in os.environ else _staged_paths())
    if paths is not None and not any(map(may_be_python, paths)) and may_be_silent:
        return 0

    from provenance.git.repository import Repository
    from provenance_hooks.selection import select

    with Repository(Path()) as repository:
        selection = select(repository, arguments.files)
        if selection.is_empty and may_be_silent:
            return 0
        from provenance_hooks.examination import examine_selection

        return examine_selection(selection, repository, arguments, started, DEFAULT_SECONDS)


def _staged_paths() -> list[str] | None:
    """None if git fails, which `Repository` will then explain."""
    words = "diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative"
    listing = Git(Path()).answer(*words)
    return None if listing is None else listing.split("\0")[:-1]


def _seconds(text: str) -> float:
    if not 0 <= float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="provenance-hook",
        usage="%(prog)s [options] [FILE...]\n       %(prog)s install [options] | uninstall",
        description="Report watermarked functions that the staged changes touch.",
        epilog="Without --block, the exit status is always 0.",
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="only these files")
    parser.add_argument(
        "--block",
        action="store_true",
        help="stop the commit on a watermarked function, or on a failure to examine",
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help=f"time budget (default: {DEFAULT_SECONDS:g}; none with --block, --no-daemon or CI)",
    )
    add_report_options(parser)
    return parser
