"""From units to a report. `check`, `scan` and the hook differ only in how they find the units."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from provenance.evidence import PATIENT, Evidence
from provenance.findings import Finding, Ignored, Member, Past, Pool, Report, Verdict
from provenance.jobs.job import Job
from provenance.jobs.measuring import Group, Measuring, name_of
from provenance.jobs.pools import Grouping, groupings
from provenance.jobs.screening import Measure, measure_for
from provenance.jobs.texts import Texts
from provenance.jobs.verdicts import Judged, judge
from provenance.source.units import Unit


def examine(
    units: Sequence[Unit],
    texts: Texts,
    job: Job,
    past_of: Callable[[Unit], Past | None] = lambda _: None,
    is_newly_ignored: Callable[[Unit], bool] = lambda _: False,
) -> Report:
    rate = job.settings.false_alarm_rate
    measuring = Measuring(job, texts)
    examined: list[Unit] = []
    ignored: defaultdict[object, list[Unit]] = defaultdict(list)
    baselined = 0
    for unit in units:
        if unit.ignore_reason is not None and job.honours_ignores:
            ignored[unit if unit.lineage is None else (unit.place.repository, unit.lineage)] += [
                unit
            ]
        elif unit.fingerprint in job.baseline:
            baselined += 1
        else:
            examined.append(unit)

    measure = measure_for(units, measuring)
    pools = groupings(examined)
    evidence = measure(_in_order(examined, pools))
    named = [(unit, evidence.get(name_of([unit]))) for unit in examined]
    unexamined = [unit.place for unit, found in named if not found]
    by_group = [(pool, [evidence.get(name_of(group)) for group in pool.groups]) for pool in pools]
    finished = [(pool, list(filter(None, found))) for pool, found in by_group if all(found)]
    judged, pooled = judge(
        ((unit, found) for unit, found in named if found),
        finished,
        rate,
        unfinished=len(unexamined) + len(pools) - len(finished),
    )

    wholes = _wholes([one for one in judged if one.unit.addition], measuring, measure)
    if job.lists_all:
        late = {it.unit for it in judged if it.unit.addition and _whole(it, wholes) is None}
        unexamined += [one.unit.place for one in judged if one.unit in late]
        judged = [one for one in judged if one.unit not in late]
    findings = list(_findings(judged, wholes, measuring, rate, past_of))
    findings.sort(key=lambda found: found.place.order)

    by_place = {(unit.place, unit.fingerprint): unit for unit in examined}
    pooled = [
        _with_pasts(pool, lambda it: past_of(by_place[it[:2]])) if pool.verdict.is_flag else pool
        for pool in pooled
    ]

    silenced = measure([[unit] for versions in ignored.values() for unit in versions])
    notes = [
        _ignored(versions, silenced, rate, is_newly_ignored(versions[-1]))
        for versions in ignored.values()
    ]
    return Report(findings, rate, pooled, ignored=notes, unexamined=unexamined, baselined=baselined)


def _in_order(units: list[Unit], pools: list[Grouping]) -> Iterator[Group]:
    """Each group comes after its last member, so that work on a text is shared."""
    ranks = {id(unit): rank for rank, unit in enumerate(units)}
    groups: list[Group] = [[unit] for unit in units]
    groups += (group for pool in pools for group in pool.groups)
    return iter(sorted(groups, key=lambda group: ranks[id(group[-1])]))


def _wholes(edits: list[Judged], measuring: Measuring, measure: Measure) -> dict[str, Evidence]:
    """An edit's verdict rests on its added lines. Its whole function is tested to be shown."""
    job = measuring.job
    flagged = [[one.unit] for one in edits if one.verdict.is_flag]
    others = [one for one in edits if not one.verdict.is_flag]
    # A flag is worth running over the hook's time for.
    patient = replace(job, caller=job.caller._replace(checkpoint=PATIENT.checkpoint))
    wholes = replace(measuring, job=patient).in_full(flagged, whole=True)
    if job.lists_all:
        return measure([[one.unit] for one in others], whole=True) | wholes
    short = [[one.unit] for one in others if one.verdict == Verdict.TOO_SHORT]
    return measuring.roughly(short, whole=True) | wholes  # Only their lengths count.


def _whole(edit: Judged, wholes: dict[str, Evidence]) -> Evidence | None:
    return wholes.get(name_of([edit.unit], whole=True))


def _findings(
    judged: list[Judged],
    wholes: dict[str, Evidence],
    measuring: Measuring,
    rate: float,
    past_of: Callable[[Unit], Past | None],
) -> Iterator[Finding]:
    for one in judged:
        whole = _whole(one, wholes) if one.unit.addition else None
        if one.verdict == Verdict.TOO_SHORT and whole and whole.least_p <= rate:
            one = one._replace(verdict=Verdict.NOT_DETECTED)  # It is the edit that is too short.
        if one.verdict == Verdict.TOO_SHORT and not one.unit.place.is_function:
            continue  # Nobody needs a line about each lone import.
        past = past_of(one.unit)
        yield one.finding(whole)._replace(
            past=past and past._replace(versions=one.versions),
            excerpt=measuring.texts.of(one.unit).whole if one.verdict.is_flag else None,
        )


def _with_pasts(pool: Pool, pasts: Callable[[Member], Past | None]) -> Pool:
    return pool._replace(members=[member._replace(past=pasts(member)) for member in pool.members])


def _ignored(
    versions: list[Unit], evidence: dict[str, Evidence], rate: float, is_new: bool
) -> Ignored:
    found = [evidence.get(name_of([unit])) for unit in versions]
    # An edit says nothing about the lines that the comment may be there for.
    is_stale = not versions[0].addition and all(one and one.p_value > rate for one in found)
    place = versions[-1].place
    return Ignored(place, versions[0].ignore_reason or "", is_stale, is_new)
