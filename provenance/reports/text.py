"""The report for people: a line for each finding, then a closing count."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from provenance.escaping import line_start
from provenance.evidence import Evidence
from provenance.findings import Finding, Ignored, Past, Pool, PoolKind, Report, Verdict
from provenance.reports.wording import (
    NEXT_STEP,
    WHAT_A_FLAG_MEANS,
    about_commit,
    counted,
    in_repository,
    marked_part,
    percentages,
    period_in_words,
    pool_name,
    share_in_words,
    verdict_rule,
)
from provenance.source.names import OUT_OF_TIME
from provenance.source.units import Place

_STYLES = {
    Verdict.WATERMARKED: "bold magenta",
    Verdict.POSSIBLE: "bold yellow",
    Verdict.NOT_DETECTED: "dim",
    Verdict.TOO_SHORT: "dim",
}
_MEMBERS_NAMED = 6
_LATE_NAMED = 5
_GROUPS_NAMED = 12


def report_lines(report: Report, show_all: bool) -> Iterator[Text]:
    lines = [*_listed(report, show_all), *notice_lines(report, show_all)]
    yield from [*lines, Text()] if lines else ()
    yield from map(Text, closing_lines(report))
    yield from map(Text, share_lines(report))
    if report.flag_count:
        yield from map(Text, ("", verdict_rule(report), f"{WHAT_A_FLAG_MEANS} {NEXT_STEP}"))


def share_lines(report: Report) -> Iterator[str]:
    if sentence := share_in_words(report):
        yield sentence
    if not (report.shares and report.shares.overall.low):
        return
    years = {name: it for name, it in report.shares.by_period.items() if "-" not in name}
    months = {name: it for name, it in report.shares.by_period.items() if "-" in name}
    periods = list((months if len(months) <= _GROUPS_NAMED else years).items())[-_GROUPS_NAMED:]
    folders = sorted(report.shares.by_folder.items(), key=lambda pair: -pair[1].lines)
    # A folder that holds all the lines says nothing new.
    folders = [it for it in folders if it[1].lines < report.shares.overall.lines]
    for groups in (periods, sorted(folders[:_GROUPS_NAMED])):
        for name, share in groups if groups[1:] else ():
            lines = counted(share.lines, "line")
            yield f"    {line_start(name)}, {lines}: {percentages(share, '')}"


def report_text(report: Report, show_all: bool = False) -> str:
    return "\n".join(line.plain for line in report_lines(report, show_all))


def _listed(report: Report, show_all: bool) -> Iterator[Text]:
    for found in report.findings if show_all else report.flags:
        yield from finding_lines(found)
    for pool in report.flagged_pools if show_all else report.telling_pools:
        yield from pool_lines(pool)


def notice_lines(report: Report, show_all: bool) -> Iterator[Text]:
    """What was not examined, and why."""
    late = [it for it in report.skipped if it.reason == OUT_OF_TIME]
    most = None if show_all else _LATE_NAMED
    for it in [*(it for it in report.skipped if it.reason != OUT_OF_TIME), *late[:most]]:
        verb = ": an earlier version was skipped: " if it.is_gone else ": skipped: "
        yield Text.assemble((_path(it.path, it.repository), "bold"), verb, line_start(it.reason))
    for ignored in report.ignored:
        if show_all or ignored.is_new or ignored.is_stale:
            reason = line_start(ignored.reason) or "no reason given"
            yield _place_line(ignored.place, _ignored_state(ignored), reason)
    for _, path, name, *_ in report.stale_baseline:
        yield Text.assemble(
            (line_start(path), "bold"), f": stale baseline entry {line_start(name)}"
        )
    for place in report.unexamined[:most]:
        yield _place_line(place, Text("not examined", "bold red"), OUT_OF_TIME)
    for name, reason in report.failures:
        state = ("not examined", "bold red")
        yield Text.assemble((line_start(name), "bold"), ": ", state, f" ({line_start(reason)})")


def _ignored_state(ignored: Ignored) -> Text:
    if ignored.is_new:
        return Text("newly ignored", "bold yellow")
    return Text("stale ignore comment on" if ignored.is_stale else "ignored", "dim")


def finding_lines(found: Finding) -> Iterator[Text]:
    details = _figures(found.decisive, found.verdict)
    details = f"added lines: {details}" if found.unit.addition else details
    yield _place_line(found.place, Text(found.verdict, _STYLES[found.verdict]), details)
    notes = [past_in_words(found.past, found.place) if found.past else "", marked_part(found)]
    if any(notes):
        yield Text("    " + "; ".join(filter(None, notes)), style="dim")
    if found.past and found.past.origin and found.verdict.is_flag:
        yield Text(f"    {line_start(about_commit(found.past.origin))}", "dim")


def member_line(place: Place) -> Text:
    return Text.assemble(
        (f"{_where(place, place.repository)}:", "bold"), f" {line_start(place.name)}"
    )


def pool_lines(pool: Pool) -> Iterator[Text]:
    yield Text.assemble(
        (f"{_path(pool_name(pool), pool.place.repository)}:", "bold"),
        " ",
        (pool.verdict, _STYLES[pool.verdict]),
        f", {counted(len(pool.members), 'function')} together",
        f" ({_figures(pool.evidence, pool.verdict)})",
    )
    if pool.origin and pool.kind != PoolKind.RANGE:
        yield Text(f"    {line_start(about_commit(pool.origin))}", "dim")
    names = ", ".join(
        f"{it.place.name} ({_where(it.place)})" for it in pool.members[:_MEMBERS_NAMED]
    )
    more = f" and {count:,} more" if (count := len(pool.members[_MEMBERS_NAMED:])) else ""
    yield Text(f"    somewhere among {line_start(names)}{more}", "dim")


def _figures(evidence: Evidence, verdict: Verdict) -> str:
    details = counted(evidence.tokens, "token")
    if verdict != Verdict.TOO_SHORT:
        details = f"p = {evidence.p_value:.2g}, {details}"
    return f"{details}, watermark '{evidence.watermark}'" if verdict.is_flag else details


def _place_line(place: Place, state: Text, details: str) -> Text:
    where = (f"{_where(place, place.repository)}:{place.column}:", "bold")
    return Text.assemble(where, " ", state, f" {line_start(place.name)} ({details})")


def _path(path: str, repository: str | None) -> str:
    return line_start(in_repository(path, repository))


def _where(place: Place, repository: str | None = None) -> str:
    cell = f":cell {place.cell}" if place.cell else ""
    return f"{_path(place.path, repository)}{cell}:{place.start_line}"


def past_in_words(past: Past, place: Place, names_author: bool = True) -> str:
    if origin := past.origin:
        verb = "edited" if past.is_edit else "added"
        author = f" by {line_start(origin.author)}" if names_author else ""
        start = f"{verb} in {origin.commit[:10]}{author} on {origin.date[:10]}"
    else:
        start = "already there where this shallow clone begins"
    if past.tip is None:
        return f"{start}; no longer in the tip"
    state = "edited since, in the tip" if past.edited_since else "still in the tip"
    moved = f" at {_where(past.tip)}" if _where(past.tip) != _where(place) else ""
    renamed = f" as {line_start(past.tip.name)}" if past.tip.name != place.name else ""
    return f"{start}; {state}{moved}{renamed}"


def closing_lines(report: Report) -> Iterator[str]:
    counts = report.counts
    functions = sum(found.place.is_function for found in report.findings)
    examined = counted(functions, "function")
    if blocks := len(report.findings) - functions:
        examined += f" and {counted(blocks, 'other block')}"
    if report.commits is not None:
        examined += f" in {counted(report.commits, 'commit')} {period_in_words(report)}".rstrip()
    elif report.files is not None:
        examined += f" in {counted(report.files, 'file')}"
    yield (
        f"Examined {examined}: {counts[Verdict.WATERMARKED]:,} watermarked, "
        f"{counts[Verdict.POSSIBLE]:,} possible, {counts[Verdict.NOT_DETECTED]:,} not detected, "
        f"{counts[Verdict.TOO_SHORT]:,} too short."
    )
    if report.telling_pools:
        pooled = Counter(pool.verdict for pool in report.telling_pools)
        sure, possible = pooled[Verdict.WATERMARKED], pooled[Verdict.POSSIBLE]
        yield (
            f"Pooling {counted(len(report.pools), 'group')} of functions adds "
            f"{sure:,} watermarked and {possible:,} possible."
        )
    ignored = f" and ignored {counted(len(report.ignored), 'function')}" if report.ignored else ""
    expected = float(f"{report.expected_by_chance:.2g}")
    skipped = counted(len(report.skipped) + report.other_languages, "file")
    if report.other_languages:
        skipped += f" ({report.other_languages:,} in other languages)"
    yield (
        f"Skipped {skipped}{ignored}. "
        f"Expected by chance: {expected:g} flags at p <= {report.false_alarm_rate:g}."
    )
    if report.excluded:
        yield f"Patterns or git attributes left out {counted(report.excluded, 'file')}."
    if report.baselined:
        yield f"The baseline accepts {counted(report.baselined, 'function')}."
    if report.failures:
        yield f"Could not examine {counted(len(report.failures), 'repository', 'repositories')}."
    if report.unexamined:
        yield f"Ran out of time before {counted(len(report.unexamined), 'more function')}."
    for path in report.overruled_configs:
        yield (
            f"{line_start(path)} differs from the base's version, which applies. "
            "To use it as it is, pass --config."
        )
    if report.shallow:
        yield "This clone is shallow. For the whole history, run `git fetch --unshallow`."
