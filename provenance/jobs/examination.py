"""From units to a report. `check`, `scan` and the hook differ only in how they find the units."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from provenance.config.settings import Settings
from provenance.evidence import DEFAULT_REQUEST, Mode
from provenance.findings import Finding, Ignored, Past, Pool, Report, Verdict
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.gathering import Gatherer
from provenance.jobs.job import Job
from provenance.jobs.shares import Survey
from provenance.jobs.verdicts import EvidenceOf, Group, Label, Plan
from provenance.source.units import Unit

BULK_CHARACTERS = 100_000
"""A larger run is screened."""


def examine(
    units: Sequence[Unit],
    excerpts: ExcerptStore,
    job: Job,
    settings_of: Callable[[Unit], Settings],
    past_of: Callable[[Unit], Past | None] = lambda _: None,
    is_newly_ignored: Callable[[Unit], bool] = lambda _: False,
    series_of: Callable[[Unit], Iterable[Label]] = lambda _: (),
) -> Report:
    """Each unit is tested under its own config, and one correction covers them all."""
    in_time, late = _within(units, job.most_characters)
    is_bulk = job.may_screen and sum(unit.characters for unit in in_time) > BULK_CHARACTERS
    gatherer, mode = (
        Gatherer(job, excerpts, settings_of),
        Mode.SCREEN_FIRST if is_bulk else Mode.FULL,
    )
    ignored = [unit for unit in in_time if job.ignores(unit)]
    tested = [it for it in in_time if not (job.ignores(it) or job.accepts(it))]
    plan = Plan(tested, settings_of, series_of)

    evidence_of = gather_for(plan.groups(), gatherer, mode)
    if survey := Survey(in_time, evidence_of, gatherer, mode) if job.estimates_share else None:
        evidence_of = survey.evidence_of
    judged, pools, tests, bar = plan.judge(
        evidence_of, lambda it: settings_of(it).false_alarm_rate, len(late)
    )
    late += (unit for unit in plan.units if not evidence_of([unit]))

    findings = []
    for found in _with_wholes(judged, gatherer, mode):
        unit = found.unit
        if job.lists_all and unit.addition and not found.whole:
            late.append(unit)
        elif found.verdict != Verdict.TOO_SHORT or unit.place.is_function:  # Not each lone import.
            excerpt = excerpts.of(unit) if found.verdict.is_flag else None
            findings.append(
                found._replace(past=past_of(unit), excerpt=excerpt, settings=settings_of(unit))
            )
    configs = set(map(settings_of, units)) or [job.configs.of(None) or Settings(())]
    rate = max(settings.false_alarm_rate for settings in configs)

    def readable(pool: Pool) -> Pool:
        return pool._replace(
            pasts={unit: past_of(unit) for unit in pool.members},
            excerpts={} if pool.is_explained else {it: excerpts.of(it) for it in pool.members},
            settings=settings_of(pool.members[0]),
        )

    return Report(
        findings,
        rate,
        [readable(pool) if pool.verdict.is_flag else pool for pool in pools],
        tests=tests,
        bar=min(bar, rate),
        shares=survey.shares(past_of) if survey else None,
        ignored=list(_ignored(ignored, gatherer, mode, is_newly_ignored)),
        unexamined=[unit.place for unit in late],
        baselined=len(in_time) - len(ignored) - len(plan.units),
        loose_fingerprints={unit.fingerprint: unit.loose_fingerprint for unit in units},
    )


def gather_for(groups: Sequence[Group], gatherer: Gatherer, mode: Mode) -> EvidenceOf:
    """A pool that passes the screen takes all its members to the model, so each is tested too."""
    first = gatherer.gather(groups, mode)

    def is_dismissed(group: Group) -> bool:
        return (found := first(group)) is not None and found.dismissed

    passed = (it for it in groups if len(it) > 1 and first(it) and not is_dismissed(it))
    scored = (it for it in passed if gatherer.job.analyser(gatherer.settings_of(it[0])).has_scorer)
    members = (unit for group in scored for unit in group)
    promoted = gatherer.gather([[unit] for unit in members if is_dismissed([unit])], Mode.FULL)
    return lambda group: promoted(group) or first(group)


def _with_wholes(judged: list[Finding], gatherer: Gatherer, mode: Mode) -> Iterator[Finding]:
    """An edit's verdict rests on its added lines. Its whole function is tested to be shown."""
    job, edits = gatherer.job, [found for found in judged if found.unit.addition]
    # A flag is worth running over the hook's time for.
    patient = replace(job, request=job.request._replace(checkpoint=DEFAULT_REQUEST.checkpoint))
    flagged = ([found.unit] for found in edits if found.verdict.is_flag)
    of_flag = replace(gatherer, job=patient).gather(flagged, Mode.FULL, whole=True)
    # Of those that are not listed, only the length of a short edit's function matters.
    wanted = (Verdict.TOO_SHORT, Verdict.NOT_DETECTED) if job.lists_all else (Verdict.TOO_SHORT,)
    others = ([found.unit] for found in edits if found.verdict in wanted)
    of_other = gatherer.gather(others, mode if job.lists_all else Mode.SCREEN, whole=True)
    for found in judged:
        if found.unit.addition and (whole := of_flag([found.unit]) or of_other([found.unit])):
            found = found._replace(whole=whole)
            is_testable = (
                whole.min_attainable_p <= gatherer.settings_of(found.unit).false_alarm_rate
            )
            if found.verdict == Verdict.TOO_SHORT and is_testable:
                found = found._replace(verdict=Verdict.NOT_DETECTED)  # Only the edit is too short.
        yield found


def _ignored(
    units: list[Unit], gatherer: Gatherer, mode: Mode, is_new: Callable[[Unit], bool]
) -> Iterator[Ignored]:
    evidence_of = gatherer.gather(([unit] for unit in units), mode)
    functions: defaultdict[object, list[Unit]] = defaultdict(list)
    for unit in units:
        functions[unit.function].append(unit)
    for versions in functions.values():
        first, last, rate = (
            versions[0],
            versions[-1],
            gatherer.settings_of(versions[0]).false_alarm_rate,
        )
        found = [evidence_of([unit]) for unit in versions]
        # An edit says nothing about the lines that the comment may be there for.
        is_stale = not first.addition and all(it and it.p_value > rate for it in found)
        yield Ignored(last.place, first.ignore_reason or "", is_stale, is_new(last))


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
