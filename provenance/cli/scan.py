import functools
import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from provenance.cli.output import deliver, exit_status, require_writable
from provenance.cli.setup import find_setup, open_job
from provenance.config.endpoint import find_endpoint
from provenance.errors import ProvenanceError
from provenance.findings import Report
from provenance.git.history import Range
from provenance.git.repository import Repository
from provenance.jobs.job import Job
from provenance.jobs.scan import scan, scan_many


def run(arguments: Namespace) -> int:
    require_writable(arguments.output)
    if arguments.workers and not arguments.ray:
        raise ProvenanceError("--workers is for a cluster. Add --ray ADDRESS, or leave it out.")
    if arguments.ray and (endpoint := find_endpoint(arguments.scorer_endpoint)):
        raise ProvenanceError(
            f"--ray and {endpoint.url} cannot both score. For Ray, add --scorer-endpoint none."
        )
    commits = Range(arguments.revisions, arguments.pathspecs, arguments.since, arguments.until)
    folders = _read_list(arguments.repos) if arguments.repos else None
    with Repository(Path()) as repository:
        job = open_job(arguments)

        def examine(job: Job) -> Report:
            return scan_many(folders, commits, job) if folders else scan(repository, commits, job)

        report = _on_cluster(examine, job, arguments) if arguments.ray else examine(job)
    deliver(report, arguments, job)
    return exit_status(report, arguments)


def _on_cluster(examine: Callable[[Job], Report], job: Job, arguments: Namespace) -> Report:
    from provenance.analysis.analyser import LocalAnalyser
    from provenance.cluster.scorers import connect

    with connect(arguments.ray, arguments.workers, arguments.download) as scorers:
        analyser = functools.cache(lambda it: LocalAnalyser(find_setup(it, arguments), scorers))
        report = examine(replace(job, analyser=analyser))
    return replace(report, lost_workers=scorers.lost)


def _read_list(path: Path) -> list[tuple[str, Path]]:
    """Each repository's name and folder. Folders are relative to the list."""
    try:
        lines = path.read_text("utf-8-sig", errors="surrogateescape").split("\n")
    except OSError as error:
        raise ProvenanceError(f"cannot read {path}: {error.strerror}.") from error
    folders: dict[str, tuple[str, Path]] = {}
    for name in map(str.strip, lines):
        if "\0" in name:
            raise ProvenanceError(f"{path} is not UTF-8 text. Give one folder on each line.")
        if name and not name.startswith("#"):
            folder = path.parent / os.path.expanduser(name)
            folders.setdefault(os.path.realpath(folder), (name, folder))
    if not folders:
        raise ProvenanceError(f"{path} names no repository. Give one folder on each line.")
    return list(folders.values())
