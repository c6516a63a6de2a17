"""Which functions are tested together."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from provenance.source.units import Unit

_GROUP_CHARACTERS = 16_000
_FEWEST_CHARACTERS = 24


class Grouping(NamedTuple):
    """A commit's or a file's units. A large pool is tested in groups, and pays for their number."""

    commit: str | None
    groups: list[list[Unit]]


def groupings(units: Iterable[Unit]) -> list[Grouping]:
    pools: defaultdict[tuple[str | None, str | None, str | None], list[Unit]] = defaultdict(list)
    for unit in units:
        if not unit.is_nested and unit.characters >= _FEWEST_CHARACTERS:
            pools[unit.place.repository, None, unit.place.path].append(unit)
            if unit.commit:
                pools[unit.place.repository, unit.commit, None].append(unit)
    return [
        Grouping(commit, _groups(members))
        for (_, commit, _), members in pools.items()
        if len(members) > 1
    ]


def _groups(units: list[Unit]) -> list[list[Unit]]:
    groups: list[list[Unit]] = []
    filled = _GROUP_CHARACTERS
    for unit in units:
        if filled >= _GROUP_CHARACTERS:
            groups.append([])
            filled = 0
        groups[-1].append(unit)
        filled += unit.characters
    return groups
