"""Flags as code review tools need them: on a line of the code that is checked out now."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from provenance.evidence import Evidence
from provenance.findings import Origin, Past, Report, Verdict
from provenance.reports.wording import headline, in_repository, pool_headline
from provenance.source.units import Place


class Checkout(NamedTuple):
    top: Path | None = None
    """Needed where paths are not from the top already."""

    def path(self, path: str, repository: str | None = None) -> str:
        if self.top and (real := Path(path).resolve()).is_relative_to(self.top):
            return real.relative_to(self.top).as_posix()
        return in_repository(path, repository)


class Location(NamedTuple):
    path: str
    name: str
    function: tuple[int, int]
    marked: tuple[int, int]
    """First and last lines. In a notebook they are 1, as its lines count within cells."""
    is_edited: bool


class Alert(NamedTuple):
    kind: str
    """function, or a pool's"""
    verdict: Verdict
    message: str
    evidence: Evidence
    locations: list[Location]
    """Empty if the code is gone."""
    fingerprint: str
    origin: Origin | None


def alerts(report: Report, checkout: Checkout) -> Iterator[Alert]:
    for found in report.flags:
        origin = found.past.origin if found.past else None
        cell = f", in cell {found.place.cell}" if found.place.cell else ""
        yield Alert(
            "function",
            found.verdict,
            headline(found) + cell,
            found.decisive,
            list(_locations(found.place, found.marked_lines, found.past, checkout)),
            found.unit.fingerprint,
            origin,
        )
    for pool in report.telling_pools:
        # An annotation goes on the first, which should be the likeliest to be the assistant's.
        members = sorted(pool.members, key=lambda unit: unit != pool.strongest)
        yield Alert(
            pool.kind,
            pool.verdict,
            pool_headline(pool),
            pool.evidence,
            [
                at
                for it in members
                for at in _locations(it.place, it.added_lines(), pool.pasts.get(it), checkout)
            ],
            pool.members[0].fingerprint,
            pool.origin,
        )


def _locations(
    then: Place, lines: tuple[int, int] | None, past: Past | None, checkout: Checkout
) -> Iterator[Location]:
    if not (now := past.tip if past else then):
        return
    path, is_edited = checkout.path(now.path, then.repository), bool(past and past.edited_since)
    if now.cell:
        yield Location(path, now.name, (1, 1), (1, 1), is_edited)
        return
    lines = lines or (then.start_line, then.end_line)
    first, last = (min(line - then.start_line + now.start_line, now.end_line) for line in lines)
    yield Location(path, now.name, (now.start_line, now.end_line), (first, last), is_edited)
