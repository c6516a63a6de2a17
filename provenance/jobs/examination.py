"""From units to a report. `check`, `scan` and the hook differ only in how they find the units."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from provenance.config.settings import Settings
from provenance.evidence import DEFAULT_REQUEST, Evidence
from provenance.findings import Finding, Ignored, Member, Past, Pool, Report, Verdict
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.measuring import Group, Measuring, name_of
from provenance.jobs.pools import Grouping, groupings
from provenance.jobs.screening import Measure, measure_for
from provenance.jobs.verdicts import Judged, judge
from provenance.source.units import Unit


def examine(
    units: Sequence[Unit],
    texts: ExcerptStore,
    job: Job,
    settings_of: Callable[[Unit], Settings],
    past_of: Callable[[Unit], Past | None] = lambda _: None,
    is_newly_ignored: Callable[[Unit], bool] = lambda _: False,
) -> Report:
    """Each unit is tested under its own config, and one correction covers them all."""
    in_time, late = _within(units, job.most_characters)
    by_config: defaultdict[Settings, list[Unit]] = defaultdict(list)
    for unit in in_time:
        by_config[settings_of(unit)].append(unit)
    shares = {
        settings: _Share(own, Measuring(job, texts, settings), measure_for(in_time, job))
        for settings, own in by_config.items()
    }
    measured = [pair for share in shares.values() for pair in share.measured]
    finished = [pair for share in shares.values() for pair in share.finished_pools]
    late += (unit for share in shares.values() for unit in share.late)
    unfinished = len(late) + sum(len(share.pools) for share in shares.values()) - len(finished)
    judged, pools = judge(
        measured, finished, lambda it: settings_of(it).false_alarm_rate, unfinished
    )

    findings: list[Finding] = []
    for settings, share in shares.items():
        own = [one for one in judged if len(shares) == 1 or settings_of(one.unit) == settings]
        findings += share.findings(own, past_of, late)
    by_place = {(unit.place, unit.fingerprint): unit for unit, _ in measured}
    configs = shares or [job.configs.of(None) or Settings(())]
    return Report(
        sorted(findings, key=lambda found: found.place.order),
        max(settings.false_alarm_rate for settings in configs),
        [_with_pasts(pool, lambda it: past_of(by_place[it[:2]])) for pool in pools],
        ignored=[it for share in shares.values() for it in share.ignored(is_newly_ignored)],
        unexamined=[unit.place for unit in late],
        baselined=sum(share.baselined for share in shares.values()),
        loose_fingerprints={unit.fingerprint: unit.loose_fingerprint for unit in units},
    )


class _Share:
    """The units that one config applies to, and their evidence."""

    def __init__(self, units: list[Unit], measuring: Measuring, measure: Measure) -> None:
        job, examined = measuring.job, []
        self._measuring, self._measure = measuring, measure
        self._rate = measuring.settings.false_alarm_rate
        self._ignored: defaultdict[object, list[Unit]] = defaultdict(list)
        self.baselined = 0
        for unit in units:
            if unit.ignore_reason is not None and job.honours_ignores:
                self._ignored[unit.function].append(unit)
            elif job.accepts(unit):
                self.baselined += 1
            else:
                examined.append(unit)

        self.pools = groupings(examined)
        evidence = measure(measuring, _in_order(examined, self.pools))
        named = [(unit, evidence.get(name_of([unit]))) for unit in examined]
        self.measured = [(unit, found) for unit, found in named if found]
        self.late = [unit for unit, found in named if not found]
        by_group = (
            (it, [evidence.get(name_of(group)) for group in it.groups]) for it in self.pools
        )
        self.finished_pools = [
            (it, list(filter(None, found))) for it, found in by_group if all(found)
        ]

    def findings(
        self, judged: list[Judged], past_of: Callable[[Unit], Past | None], late: list[Unit]
    ) -> Iterator[Finding]:
        """An edit that is to be listed, and whose function was not tested in time, joins `late`."""
        wholes = self._wholes([one for one in judged if one.unit.addition])
        for one in judged:
            whole = wholes.get(name_of([one.unit], whole=True)) if one.unit.addition else None
            if one.unit.addition and not whole and self._measuring.job.lists_all:
                late.append(one.unit)
                continue
            if one.verdict == Verdict.TOO_SHORT and whole and whole.min_attainable_p <= self._rate:
                one = one._replace(
                    verdict=Verdict.NOT_DETECTED
                )  # It is the edit that is too short.
            if one.verdict == Verdict.TOO_SHORT and not one.unit.place.is_function:
                continue  # Nobody needs a line about each lone import.
            past = past_of(one.unit)
            yield one.finding(whole)._replace(
                past=past and past._replace(versions=one.versions),
                excerpt=self._measuring.texts.of(one.unit).whole if one.verdict.is_flag else None,
                settings=self._measuring.settings,
            )

    def ignored(self, is_new: Callable[[Unit], bool]) -> Iterator[Ignored]:
        groups = [[unit] for versions in self._ignored.values() for unit in versions]
        evidence = self._measure(self._measuring, groups)
        for versions in self._ignored.values():
            found = [evidence.get(name_of([unit])) for unit in versions]
            first, last = versions[0], versions[-1]
            # An edit says nothing about the lines that the comment may be there for.
            is_stale = not first.addition and all(it and it.p_value > self._rate for it in found)
            yield Ignored(last.place, first.ignore_reason or "", is_stale, is_new(last))

    def _wholes(self, edits: list[Judged]) -> dict[str, Evidence]:
        """An edit's verdict rests on its added lines. Its whole function is tested to be shown."""
        measuring, job = self._measuring, self._measuring.job
        flagged = [[one.unit] for one in edits if one.verdict.is_flag]
        others = [one for one in edits if not one.verdict.is_flag]
        # A flag is worth running over the hook's time for.
        patient = replace(job, request=job.request._replace(checkpoint=DEFAULT_REQUEST.checkpoint))
        wholes = replace(measuring, job=patient).in_full(flagged, whole=True)
        if job.lists_all:
            return self._measure(measuring, [[one.unit] for one in others], whole=True) | wholes
        short = [[one.unit] for one in others if one.verdict == Verdict.TOO_SHORT]
        return measuring.roughly(short, whole=True) | wholes  # Only their lengths count.


def _within(units: Iterable[Unit], characters: int | None) -> tuple[list[Unit], list[Unit]]:
    """Those that fit in this many characters, and the rest."""
    if characters is None:
        return list(units), []
    fitting, rest = [], []
    for unit in units:
        if unit.characters <= characters:
            fitting.append(unit)
            characters -= unit.characters
        else:
            rest.append(unit)
    return fitting, rest


def _in_order(units: list[Unit], pools: list[Grouping]) -> Iterator[Group]:
    """Each group comes after its last member, so that work on a text is shared."""
    ranks = {id(unit): rank for rank, unit in enumerate(units)}
    groups: list[Group] = [[unit] for unit in units]
    groups += (group for pool in pools for group in pool.groups)
    return iter(sorted(groups, key=lambda group: ranks[id(group[-1])]))


def _with_pasts(pool: Pool, pasts: Callable[[Member], Past | None]) -> Pool:
    if not pool.verdict.is_flag:
        return pool
    return pool._replace(members=[member._replace(past=pasts(member)) for member in pool.members])
