import os
from argparse import Namespace
from pathlib import Path

from provenance.cli.output import deliver, require_writable
from provenance.cli.setup import open_job
from provenance.jobs.check import check


def run(arguments: Namespace) -> int:
    require_writable(arguments.output)
    job = open_job(arguments, *config_starts(arguments.paths))
    report = check(arguments.paths, job, (arguments.baseline or Path()).parent)
    return deliver(report, arguments, job)


def config_starts(paths: list[str]) -> tuple[Path, Path]:
    return Path(os.path.commonpath(list(map(os.path.abspath, paths)))), Path()
