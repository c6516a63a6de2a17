"""Choosing the entries of a baseline."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provenance.baseline import BaselineEntry, from_baseline
from provenance.findings import Report
from provenance.git.history import Range
from provenance.git.repository import Repository
from provenance.jobs.check import check
from provenance.jobs.job import Job
from provenance.jobs.scan import scan
from provenance.source.units import Unit


def accept_flags(
    paths: Sequence[str], history: bool, job: Job, file: Path
) -> dict[str, BaselineEntry]:
    """The job's baseline, less what is stale, and with all that is flagged now."""
    entries = dict(job.baseline)

    def settle(examine: Callable[[Job], Report], top: Path, is_past: bool) -> set[str]:
        """Gives the fingerprints that are stale."""
        # Accepting code changes the pools and versions that remain, which can raise new flags.
        while True:
            report = examine(replace(job, baseline=entries, baseline_folder=file.parent))
            new = {it.fingerprint: it.place for it in _flagged(report)}
            if new.keys() <= entries.keys():
                break
            for fingerprint, place in new.items():
                path = from_baseline(top / place.path, file)
                entries.setdefault(
                    fingerprint, BaselineEntry(fingerprint, path, place.name, history=is_past)
                )
        for fingerprint in entries.keys() & report.loose_fingerprints.keys():
            loose = report.loose_fingerprints[fingerprint]
            entries[fingerprint] = entries[fingerprint]._replace(loose_fingerprint=loose)
        return {entry.fingerprint for entry in report.stale_baseline}

    stale = settle(lambda job: check(paths, job), Path(), is_past=False)
    if history:
        entries |= {
            fingerprint: entries[fingerprint]._replace(history=True) for fingerprint in stale
        }
        with Repository(Path()) as repository:
            commits = Range(pathspecs=() if list(paths) == ["."] else paths)
            stale = settle(
                lambda job: scan(repository, commits, job), repository.top(), is_past=True
            )
        stale = {fingerprint for fingerprint in stale if entries[fingerprint].history}
    return {
        fingerprint: entry for fingerprint, entry in entries.items() if fingerprint not in stale
    }


def _flagged(report: Report) -> Iterator[Unit]:
    yield from (found.unit for found in report.flags)
    # A pool that a flagged function explains gets another look once that is accepted.
    for pool in report.telling_pools if not report.flags else ():
        yield from pool.members
