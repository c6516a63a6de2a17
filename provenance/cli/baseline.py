from argparse import Namespace
from dataclasses import replace

from provenance.baseline import read_baseline, write_baseline
from provenance.cli.output import require_writable
from provenance.cli.setup import open_job
from provenance.escaping import printable
from provenance.jobs.acceptance import accept_flags
from provenance.reports.wording import counted


def run(arguments: Namespace) -> int:
    path = arguments.output
    require_writable(path)
    earlier = read_baseline(path) if path.exists() else {}
    job = replace(open_job(arguments), baseline=earlier)
    entries = accept_flags(arguments.paths, arguments.history, job, path)
    write_baseline(path, entries)
    added, dropped = len(entries.keys() - earlier), len(earlier.keys() - entries)
    print(
        f"{printable(str(path))} accepts {counted(len(entries), 'function')}: "
        f"{added:,} added, {dropped:,} dropped as stale."
    )
    return 0
