"""Verdicts, and the correction for the number of tests in a run."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from provenance.evidence import Evidence
from provenance.findings import Finding, Member, Pool, Verdict
from provenance.jobs.pools import Grouping
from provenance.source.units import Unit

FALSE_DISCOVERY_RATE = 0.008
"""We promise 1%. The rest is room for tests that are not independent, as pools are not."""
FEWEST_TESTS = 80
_CLEARLY_BETTER = 20


class Judged(NamedTuple):
    """The version that stands for a function."""

    unit: Unit
    evidence: Evidence
    verdict: Verdict
    versions: int

    def finding(self, whole: Evidence | None = None) -> Finding:
        """`whole` is needed if only a part was tested."""
        unit, verdict = self.unit, self.verdict
        evidence = whole.bonferroni(self.versions) if whole else self.evidence
        if verdict == Verdict.TOO_SHORT:
            evidence = evidence._replace(p_value=1.0)
        rows = range(self.evidence.first_line, self.evidence.last_line + 1)
        return Finding(
            unit.place,
            evidence,
            verdict,
            self.evidence if unit.commit is not None else None,
            unit.added_lines(rows) if verdict.is_flag else None,
            fingerprint=unit.fingerprint,
            is_partial=unit.addition is not None,
        )


class _Pooled(NamedTuple):
    pool: Pool
    units: list[Unit]


def judge(
    measured: Iterable[tuple[Unit, Evidence]],
    groupings: Iterable[tuple[Grouping, Sequence[Evidence]]],
    rate_of: Callable[[Unit], float],
    unfinished: int = 0,
) -> tuple[list[Judged], list[Pool]]:
    """Versions come oldest first. Tests that are unfinished still count in the correction."""
    lineages: defaultdict[object, list[tuple[Unit, Evidence]]] = defaultdict(list)
    own: dict[Unit, Evidence] = {}
    for unit, evidence in measured:
        lineages[unit.function].append((unit, evidence))
        own[unit] = evidence

    settled, flagged = [], []
    for versions in lineages.values():
        usable = [(unit, it) for unit, it in versions if it.min_attainable_p <= rate_of(unit)]
        paid = [(unit, evidence.bonferroni(len(usable))) for unit, evidence in usable]
        if flags := [(unit, it) for unit, it in paid if it.p_value <= rate_of(unit)]:
            flagged.append([Judged(*pair, Verdict.POSSIBLE, len(paid)) for pair in flags])
        elif paid:
            settled.append(Judged(*paid[0], Verdict.NOT_DETECTED, len(paid)))
        else:
            unit, evidence = versions[0]
            settled.append(Judged(unit, evidence._replace(p_value=1.0), Verdict.TOO_SHORT, 1))
    pools = [pool for pair in groupings if (pool := _pool(*pair, own, rate_of))]
    untested = sum(one.verdict == Verdict.TOO_SHORT for one in settled)
    step = discovery_step(len(lineages) - untested + len(pools) + unfinished)

    # Benjamini-Hochberg, with the findings that are shown as its discoveries. One marked function
    # also marks its file and its commit, and counting those would let in three times the errors.
    discoveries = len(flagged) + len(pools)
    while True:
        chosen = [_first_to_earn(versions, discoveries * step) for versions in flagged]
        functions = _once_each(chosen)
        pooled = _judged_pools(pools, chosen, own, discoveries * step)
        shown = [it.verdict for it in functions] + [
            it.verdict for it in pooled if not it.is_explained
        ]
        if (count := shown.count(Verdict.WATERMARKED)) >= discoveries:
            return settled + functions, pooled
        discoveries = count


def discovery_step(tests: int) -> float:
    """With n `watermarked` findings in a run, each has a p-value of at most n times this."""
    return FALSE_DISCOVERY_RATE / max(tests, FEWEST_TESTS)


def _first_to_earn(versions: list[Judged], bar: float) -> Judged:
    """A flag goes to the first version that earns it, not to whoever edited it later."""
    sure = (
        it._replace(verdict=Verdict.WATERMARKED) for it in versions if it.evidence.p_value <= bar
    )
    return next(sure, versions[0])


def _pool(
    grouping: Grouping,
    by_group: Sequence[Evidence],
    own: Mapping[Unit, Evidence],
    rate_of: Callable[[Unit], float],
) -> _Pooled | None:
    rate = rate_of(grouping.groups[0][0])
    usable = [evidence for evidence in by_group if evidence.min_attainable_p <= rate]
    units = [
        it
        for group in grouping.groups
        for it in group
        if it in own and own[it].min_attainable_p < 1
    ]
    if len(units) < 2 or not usable:
        return None
    best = min(usable, key=lambda evidence: evidence.p_value).bonferroni(len(usable))
    evidence = best._replace(tokens=sum(evidence.tokens for evidence in usable))
    members = [Member(it.place, it.fingerprint, it.added_lines(), own[it].p_value) for it in units]
    verdict = Verdict.POSSIBLE if best.p_value <= rate else Verdict.NOT_DETECTED
    return _Pooled(Pool(members, evidence, verdict, grouping.commit), units)


def _judged_pools(
    pools: list[_Pooled], flags: list[Judged], own: Mapping[Unit, Evidence], bar: float
) -> list[Pool]:
    """Small pools go first, so that a finding names as little code as it can."""
    by_function = {one.unit.function: one for one in flags}
    shown_with: defaultdict[Unit, list[int]] = defaultdict(list)
    judged = [pool for pool, _ in pools]
    flagged = (number for number, pool in enumerate(judged) if pool.verdict.is_flag)
    for number in sorted(flagged, key=lambda it: (len(pools[it].units), not judged[it].commit)):
        pool, units = pools[number]
        if pool.evidence.p_value <= bar:
            pool = pool._replace(verdict=Verdict.WATERMARKED)
        alone = {
            unit: (one.verdict, own[unit].p_value)
            for unit in units
            if (one := by_function.get(unit.function))
            and (one.unit == unit or own[unit].p_value <= one.evidence.p_value * _CLEARLY_BETTER)
        }
        overlaps = Counter(other for unit in units for other in shown_with[unit])
        inner = [it for it, shared in overlaps.items() if 2 * shared >= len(pools[it].units)]
        told = [
            *alone.values(),
            *((judged[it].verdict, judged[it].evidence.p_value) for it in inner),
        ]
        is_covered = all(unit in alone or set(inner) & set(shown_with[unit]) for unit in units)
        is_explained = any(
            verdict in (pool.verdict, Verdict.WATERMARKED) for verdict, _ in told
        ) and (
            is_covered or math.prod(p for _, p in told) <= pool.evidence.p_value * _CLEARLY_BETTER
        )
        judged[number] = pool._replace(is_explained=is_explained)
        for unit in () if is_explained else units:
            shown_with[unit].append(number)
    return judged


def _once_each(flags: list[Judged]) -> list[Judged]:
    """Where a function and one nested in it are both flagged, only one is reported."""
    by_file: defaultdict[object, list[Judged]] = defaultdict(list)
    for one in flags:
        place = one.unit.place
        by_file[place.repository, place.path, place.cell, one.unit.commit].append(one)
    dropped: set[Unit] = set()
    for own in by_file.values():
        outer = None
        for one in sorted(own, key=lambda one: one.unit.place.start_line):
            if outer and outer.unit.place.end_line >= one.unit.place.start_line:
                is_surer = (one.verdict, outer.verdict) == (Verdict.WATERMARKED, Verdict.POSSIBLE)
                if (
                    not is_surer
                    and one.evidence.p_value * _CLEARLY_BETTER >= outer.evidence.p_value
                ):
                    dropped.add(one.unit)
                    continue
                dropped.add(outer.unit)
            outer = one
    return [one for one in flags if one.unit not in dropped]
