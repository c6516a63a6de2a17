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
from provenance_hooks.waiting import DEFAULT_SECONDS, show_earlier_results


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
    git = Git(Path())
    show_earlier_results(git, arguments)
    may_be_silent = arguments.format == "text" and not arguments.output
    is_push = {"PRE_COMMIT_TO_REF", "PRE_COMMIT_LOCAL_BRANCH"} & set(os.environ)
    paths = None if is_push else arguments.files or _staged_paths(git)
    if paths is not None and not any(map(may_be_python, paths)) and may_be_silent:
        return 0

    from provenance.git.repository import Repository
    from provenance_hooks.examination import Examination
    from provenance_hooks.selection import select

    with Repository(git.folder, git.variables) as repository:
        return Examination(
            repository, select(repository, arguments.files), arguments, started
        ).run()


def _staged_paths(git: Git) -> list[str] | None:
    """None if git fails, which `Repository` will then explain."""
    listing = git.answer("diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative")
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
        help=f"how long to wait for the model (default: {DEFAULT_SECONDS:g} if it is loaded)",
    )
    add_report_options(parser)
    return parser
