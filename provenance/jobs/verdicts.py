"""What a run tests, alone and in pools, and how its evidence becomes verdicts."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

from provenance.evidence import Evidence, subject_name
from provenance.findings import Finding, Pool, PoolKind, Verdict
from provenance.flow import chunks
from provenance.source.units import Unit

FALSE_DISCOVERY_RATE = 0.008
"""We promise 1%. The rest is room for tests that are not independent, as pools are not."""
FEWEST_TESTS = 80
_CLEARLY_BETTER = 20
_GROUP_CHARACTERS, _FEWEST_CHARACTERS = 16_000, 24

Group = Sequence[Unit]
"""The units of one subject."""
EvidenceOf = Callable[[Group], Evidence | None]
Label = tuple[PoolKind, str | None]
"""A pool's kind and commit."""


class Judgement(NamedTuple):
    findings: list[Finding]
    pools: list[Pool]
    tests: int
    bar: float
    """The highest p-value that is `watermarked`, were the false-alarm rate no limit."""


def name_of(group: Group, whole: bool = False) -> str:
    return subject_name([unit.whole_digest if whole else unit.digest for unit in group])


def discovery_step(tests: int) -> float:
    """With n `watermarked` findings in a run, each has a p-value of at most n times this."""
    return FALSE_DISCOVERY_RATE / max(tests, FEWEST_TESTS)


class Plan:
    """Each unit by itself, and in pools. Versions come oldest first."""

    def __init__(
        self,
        units: Sequence[Unit],
        config_of: Callable[[Unit], Hashable] = lambda _: 0,
        series_of: Callable[[Unit], Iterable[Label]] = lambda _: (),
    ) -> None:
        """`series_of` names the runs of several commits that a unit is in."""
        self.units = units
        members: defaultdict[tuple[Label, Hashable], list[Unit]] = defaultdict(list)
        for unit in units:
            if not unit.is_nested and unit.characters >= _FEWEST_CHARACTERS:
                repository = unit.place.repository
                members[(PoolKind.FILE, None), (repository, unit.place.path)].append(unit)
                for label in (
                    ((PoolKind.COMMIT, unit.commit), *series_of(unit)) if unit.commit else ()
                ):
                    members[label, (repository, config_of(unit))].append(unit)
        branches = {
            tuple(own) for (label, _), own in members.items() if label[0] == PoolKind.BRANCH
        }

        def is_new(kind: PoolKind, own: list[Unit]) -> bool:
            if kind in (PoolKind.FILE, PoolKind.COMMIT):
                return len(own) > 1
            is_a_branch = kind == PoolKind.RANGE and tuple(own) in branches
            return own[0].commit != own[-1].commit and not is_a_branch

        self.pools = [
            (label, list(chunks(own, lambda unit: unit.characters, _GROUP_CHARACTERS)))
            for (label, _), own in members.items()
            if is_new(label[0], own)
        ]
        """Each has one group, unless it is large."""

    def groups(self) -> list[Group]:
        """Each pooled group comes after its last member, so that work on a text is shared."""
        ranks = {id(unit): rank for rank, unit in enumerate(self.units)}
        pooled = (group for _, groups in self.pools for group in groups)
        return sorted([*([unit] for unit in self.units), *pooled], key=lambda it: ranks[id(it[-1])])

    def judge(
        self, evidence_of: EvidenceOf, rate_of: Callable[[Unit], float], untested: int = 0
    ) -> Judgement:
        """Tests that have no evidence yet, and `untested` more, still count in the correction."""
        own = {unit: found for unit in self.units if (found := evidence_of([unit]))}
        untested += len(self.units) - len(own)
        functions: defaultdict[object, list[Unit]] = defaultdict(list)
        for unit in own:
            functions[unit.function].append(unit)
        by_function = [_versions(units, own, rate_of) for units in functions.values()]
        flagged = [versions for versions in by_function if versions[0].verdict.is_flag]
        settled = [first for first, *_ in by_function if not first.verdict.is_flag]

        pools = []
        for label, groups in self.pools:
            by_group = list(filter(None, map(evidence_of, groups)))
            if len(by_group) < len(groups):
                untested += 1
            elif pool := _pool(label, groups, by_group, own, rate_of(groups[0][0])):
                pools.append(pool)
        too_short = sum(found.verdict == Verdict.TOO_SHORT for found in settled)
        tests = len(by_function) - too_short + len(pools) + untested
        step = discovery_step(tests)

        # Benjamini-Hochberg, with the findings that are shown as its discoveries. A marked function
        # also marks its file and its commit, and counting those would triple the errors let in.
        discoveries = len(flagged) + len(pools)
        while True:
            flags = [_first_to_earn(versions, discoveries * step) for versions in flagged]
            once, pooled = _once_each(flags), _judged_pools(pools, flags, own, discoveries * step)
            shown = [it.verdict for it in once] + [
                it.verdict for it in pooled if not it.is_explained
            ]
            if (count := shown.count(Verdict.WATERMARKED)) >= discoveries:
                findings = sorted(settled + once, key=lambda found: found.place.order)
                return Judgement(findings, pooled, tests, max(discoveries, 1) * step)
            discoveries = count


def _versions(
    units: list[Unit], own: Mapping[Unit, Evidence], rate_of: Callable[[Unit], float]
) -> list[Finding]:
    """A function's versions that reach the rate once all are paid for, or else its first."""
    usable = [unit for unit in units if own[unit].min_attainable_p <= rate_of(unit)]
    if not usable:
        return [Finding(units[0], own[units[0]]._replace(p_value=1.0), Verdict.TOO_SHORT)]
    paid = [Finding(it, own[it].bonferroni(len(usable)), versions=len(usable)) for it in usable]
    reaching = (found for found in paid if found.decisive.p_value <= rate_of(found.unit))
    return [found._replace(verdict=Verdict.POSSIBLE) for found in reaching] or paid[:1]


def _first_to_earn(versions: list[Finding], bar: float) -> Finding:
    """A flag goes to the first version that earns it, not to whoever edited it later."""
    sure = next((found for found in versions if found.decisive.p_value <= bar), None)
    return sure._replace(verdict=Verdict.WATERMARKED) if sure else versions[0]


def _pool(
    label: Label,
    groups: Iterable[Group],
    by_group: list[Evidence],
    own: Mapping[Unit, Evidence],
    rate: float,
) -> Pool | None:
    usable = [evidence for evidence in by_group if evidence.min_attainable_p <= rate]
    members = [it for group in groups for it in group if it in own and own[it].min_attainable_p < 1]
    if len(members) < 2 or not usable:
        return None
    best = min(usable, key=lambda evidence: evidence.p_value).bonferroni(len(usable))
    evidence = best._replace(tokens=sum(evidence.tokens for evidence in usable))
    verdict = Verdict.POSSIBLE if best.p_value <= rate else Verdict.NOT_DETECTED
    return Pool(
        members, min(members, key=lambda unit: own[unit].p_value), evidence, verdict, *label
    )


def _judged_pools(
    pools: list[Pool], flags: list[Finding], own: Mapping[Unit, Evidence], bar: float
) -> list[Pool]:
    """Small pools go first, so that a finding names as little code as it can."""
    by_function = {found.unit.function: found for found in flags}
    shown_with: defaultdict[Unit, set[int]] = defaultdict(set)
    judged = list(pools)
    flagged = (number for number, pool in enumerate(pools) if pool.verdict.is_flag)
    for number in sorted(
        flagged, key=lambda it: (len(pools[it].members), list(PoolKind).index(pools[it].kind))
    ):
        pool = pools[number]
        verdict = Verdict.WATERMARKED if pool.evidence.p_value <= bar else Verdict.POSSIBLE
        alone = {
            unit: (found.verdict, own[unit].p_value)
            for unit in pool.members
            if (found := by_function.get(unit.function))
            and own[unit].p_value <= found.decisive.p_value * _CLEARLY_BETTER
        }
        overlaps = Counter(other for unit in pool.members for other in shown_with[unit])
        inner = {it for it, shared in overlaps.items() if 2 * shared >= len(pools[it].members)}
        told = [
            *alone.values(),
            *((judged[it].verdict, judged[it].evidence.p_value) for it in inner),
        ]
        is_covered = all(unit in alone or inner & shown_with[unit] for unit in pool.members)
        adds_little = math.prod(p for _, p in told) <= pool.evidence.p_value * _CLEARLY_BETTER
        is_matched = any(other in (verdict, Verdict.WATERMARKED) for other, _ in told)
        is_explained = is_matched and (is_covered or adds_little)
        judged[number] = pool._replace(verdict=verdict, is_explained=is_explained)
        for unit in () if is_explained else pool.members:
            shown_with[unit].add(number)
    return judged


def _once_each(flags: list[Finding]) -> list[Finding]:
    """Where a function and one nested in it are both flagged, only one is reported."""
    outermost: dict[object, Finding] = {}
    dropped: set[Unit] = set()
    for found in sorted(flags, key=lambda found: found.place.order):
        file = *found.place.order[:3], found.unit.commit
        if (outer := outermost.get(file)) and outer.place.end_line >= found.place.start_line:
            is_surer = (found.verdict, outer.verdict) == (Verdict.WATERMARKED, Verdict.POSSIBLE)
            if not is_surer and found.decisive.p_value * _CLEARLY_BETTER >= outer.decisive.p_value:
                dropped.add(found.unit)
                continue
            dropped.add(outer.unit)
        outermost[file] = found
    return [found for found in flags if found.unit not in dropped]
