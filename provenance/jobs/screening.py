"""Which groups of a bulk run get the full test. What is dismissed keeps the screen's evidence."""

from collections.abc import Callable, Iterable, Mapping

from provenance.evidence import LEAST_ROUGH_P_IN_RATES, Evidence
from provenance.jobs.job import Job
from provenance.jobs.measuring import Group, Measuring, name_of
from provenance.source.units import Unit

BULK_CHARACTERS = 100_000
_LEVEL_FOR_A_HALF = 0.04

Measure = Callable[..., dict[str, Evidence]]
"""`Measuring.in_full`, or the same after the screen."""


def is_bulk(units: Iterable[Unit]) -> bool:
    return sum(unit.characters for unit in units) > BULK_CHARACTERS


def measure_for(run: Iterable[Unit], job: Job) -> Measure:
    return after_screen if job.may_screen and is_bulk(run) else Measuring.in_full


def after_screen(
    measuring: Measuring, groups: Iterable[Group], whole: bool = False
) -> dict[str, Evidence]:
    """The members of a pool must be among the groups too, each by itself."""
    named = {name_of(group, whole): group for group in groups}
    rough = measuring.roughly(named.values(), whole)
    passed = {name: named[name] for name in named if name in rough and not rough[name].dismissed}
    found: dict[str, Evidence] = {}
    if measuring.settings.has_scorer and len(rough) == len(named):
        floor = LEAST_ROUGH_P_IN_RATES * measuring.settings.false_alarm_rate
        halves = _halves(passed, rough, floor, whole)
        found = measuring.in_full((halves.get(name, it) for name, it in passed.items()), whole)
        for name, half in halves.items():
            result = found.get(name_of(half, whole))
            if result and result.p_value > max(_LEVEL_FOR_A_HALF, floor):
                rough[name] = rough[name]._replace(dismissed=True)
                del passed[name]
        # A pool needs the model for all its members, so they get the full test too.
        members = {name_of([unit], whole) for group in passed.values() for unit in group}
        passed = {name: it for name, it in named.items() if name in passed or name in members}
    found |= measuring.in_full((it for name, it in passed.items() if name not in found), whole)
    dismissed = {name: evidence for name, evidence in rough.items() if name not in passed}
    return dismissed | {name: found[name] for name in passed if name in found}


def _halves(
    passed: Mapping[str, Group], rough: Mapping[str, Evidence], floor: float, whole: bool
) -> dict[str, Group]:
    """What to test first of each pool, which stops early if that shows nothing."""
    return {
        name: half
        for name, group in passed.items()
        if len(group) > 1 and rough[name].p_value > floor
        if (half := _better_half(group, [rough[name_of([unit], whole)] for unit in group]))
    }


def _better_half(pool: Group, rough: list[Evidence]) -> Group | None:
    """Those that passed, and the best of the rest up to half the tokens. None if that is all."""
    testable = [place for place, evidence in enumerate(rough) if evidence.min_attainable_p < 1]
    missing, chosen = sum(rough[place].tokens for place in testable) / 2, []
    for place in sorted(testable, key=lambda it: (rough[it].dismissed, -rough[it].score)):
        if missing > 0 or not rough[place].dismissed:
            chosen.append(place)
            missing -= rough[place].tokens
    return [pool[place] for place in sorted(chosen)] if len(chosen) < len(testable) else None
