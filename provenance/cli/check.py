from argparse import Namespace

from provenance.cli.output import deliver, exit_status, require_writable
from provenance.cli.setup import open_job
from provenance.jobs.check import check


def run(arguments: Namespace) -> int:
    require_writable(arguments.output)
    job = open_job(arguments)
    report = check(arguments.paths, job)
    deliver(report, arguments, job)
    return exit_status(report, arguments)
