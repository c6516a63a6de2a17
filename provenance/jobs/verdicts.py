"""Verdicts, and the correction for the number of tests in a run."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from provenance.evidence import Evidence
from provenance.findings import Finding, Member, Pool, Verdict
from provenance.jobs.pools import Grouping
from provenance.source.units import Unit

FALSE_DISCOVERY_RATE = 0.01
FEWEST_TESTS = 100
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
        evidence = whole.paid_for(self.versions) if whole else self.evidence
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


def judge(
    measured: Iterable[tuple[Unit, Evidence]],
    groupings: Iterable[tuple[Grouping, Sequence[Evidence]]],
    rate: float,
    unfinished: int = 0,
) -> tuple[list[Judged], list[Pool]]:
    """Versions come oldest first. Tests that are unfinished still count in the correction."""
    lineages: defaultdict[object, list[tuple[Unit, Evidence]]] = defaultdict(list)
    long_enough = set()
    for index, (unit, evidence) in enumerate(measured):
        key = index if unit.lineage is None else (unit.place.repository, unit.lineage)
        lineages[key].append((unit, evidence))
        if evidence.least_p < 1:
            long_enough.add(unit.digest)

    judged, tried = [], []
    for versions in lineages.values():
        if usable := [pair for pair in versions if pair[1].least_p <= rate]:
            tried.append([(unit, evidence.paid_for(len(usable))) for unit, evidence in usable])
        else:
            unit, evidence = versions[0]
            judged.append(Judged(unit, evidence._replace(p_value=1.0), Verdict.TOO_SHORT, 1))
    pools = [pool for pair in groupings if (pool := _pool(*pair, long_enough, rate))]

    p_values = [min(evidence.p_value for _, evidence in versions) for versions in tried]
    p_values += [pool.evidence.p_value for pool in pools] + [1.0] * unfinished
    bar = min(rate, discovery_threshold(p_values))
    verdicts = list(Verdict)

    def verdict(evidence: Evidence) -> Verdict:
        return verdicts[(evidence.p_value > bar) + (evidence.p_value > rate)]

    for versions in tried:
        # A flag goes to the first version that earns it, not to whoever edited it later.
        unit, evidence = min(versions, key=lambda pair: verdicts.index(verdict(pair[1])))
        judged.append(Judged(unit, evidence, verdict(evidence), len(versions)))
    flags = {one.unit.fingerprint: one for one in judged if one.verdict.is_flag}
    pools = [_with_verdict(pool, verdict(pool.evidence), flags) for pool in pools]
    return _once_each(judged), pools


def discovery_threshold(p_values: Sequence[float]) -> float:
    """The largest p-value that survives Benjamini-Hochberg."""
    step = FALSE_DISCOVERY_RATE / max(len(p_values), FEWEST_TESTS)
    ranks = [rank for rank, p in enumerate(sorted(p_values), start=1) if p <= rank * step]
    return max(ranks, default=0) * step


def _pool(
    grouping: Grouping, by_group: Sequence[Evidence], long_enough: set[str], rate: float
) -> Pool | None:
    usable = [evidence for evidence in by_group if evidence.least_p <= rate]
    units = [unit for group in grouping.groups for unit in group if unit.digest in long_enough]
    if len(units) < 2 or not usable:
        return None
    best = min(usable, key=lambda evidence: evidence.p_value).paid_for(len(usable))
    tokens = sum(evidence.tokens for evidence in usable)
    members = [Member(unit.place, unit.fingerprint, unit.added_lines()) for unit in units]
    return Pool(members, best._replace(tokens=tokens), commit=grouping.commit)


def _with_verdict(pool: Pool, verdict: Verdict, flags: dict[str, Judged]) -> Pool:
    own = (flags[member.fingerprint] for member in pool.members if member.fingerprint in flags)
    is_explained = any(
        one.verdict in (verdict, Verdict.WATERMARKED)
        and one.evidence.p_value <= pool.evidence.p_value * _CLEARLY_BETTER
        for one in own
    )
    return pool._replace(verdict=verdict, is_explained=is_explained)


def _once_each(judged: list[Judged]) -> list[Judged]:
    """Where a function and one nested in it are both flagged, only one is reported."""
    by_file: defaultdict[object, list[Judged]] = defaultdict(list)
    for one in judged:
        if one.verdict.is_flag:
            place = one.unit.place
            by_file[place.repository, place.path, place.cell, one.unit.commit].append(one)
    dropped: set[Unit] = set()
    for flags in by_file.values():
        around: list[Judged] = []
        for inner in sorted(flags, key=lambda one: one.unit.place.start_line):
            around = [it for it in around if it.unit.place.end_line >= inner.unit.place.start_line]
            if around and inner.evidence.p_value * _CLEARLY_BETTER >= around[-1].evidence.p_value:
                dropped.add(inner.unit)
            else:
                dropped.update(outer.unit for outer in around)
                around = [inner]
    return [one for one in judged if not (one.verdict.is_flag and one.unit in dropped)]
