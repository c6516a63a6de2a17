import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from provenance.cli.output import deliver, require_writable
from provenance.cli.setup import find_setup, new_job, open_job
from provenance.config.settings import load_settings
from provenance.errors import ProvenanceError
from provenance.git.repository import Repository
from provenance.jobs.job import Job
from provenance.jobs.scan import Range, scan, scan_many


def run(arguments: Namespace) -> int:
    require_writable(arguments.output)
    if arguments.workers and not arguments.ray:
        raise ProvenanceError("--workers is for a cluster. Add --ray ADDRESS, or leave it out.")
    commits = Range(arguments.revisions, arguments.pathspecs, arguments.since)
    folders = _read_list(arguments.repos) if arguments.repos else None
    with Repository(Path()) as repository:
        if folders is None:  # A bad range is named before a model is looked for.
            repository.require_commits(commits.revisions)
        with _job(arguments) as (job, lost):
            report = scan_many(folders, commits, job) if folders else scan(repository, commits, job)
            return deliver(replace(report, lost_workers=lost), arguments, job)


@contextmanager
def _job(arguments: Namespace) -> Iterator[tuple[Job, list[str]]]:
    """With the list of the workers that are lost as it runs."""
    if not arguments.ray:
        yield open_job(arguments, Path()), []
        return
    from provenance.analysis.analyser import Analyser
    from provenance.cluster.scorers import connect

    settings = load_settings(arguments.config, Path())
    setup = find_setup(settings, arguments)
    with connect(arguments.ray, arguments.workers, arguments.download) as scorers:
        job = new_job(settings, arguments, Analyser(setup, scorers))
        yield replace(job, workers=scorers.workers), scorers.lost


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
