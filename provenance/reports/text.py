"""The report for people: a line for each finding, then a closing count."""

from collections.abc import Iterator

from rich.text import Text

from provenance.escaping import line_start
from provenance.findings import Finding, Past, Place, Report, Verdict

_STYLES = {
    Verdict.WATERMARKED: "bold magenta",
    Verdict.POSSIBLE: "bold yellow",
    Verdict.NOT_DETECTED: "dim",
    Verdict.TOO_SHORT: "dim",
}


def report_lines(report: Report, show_all: bool) -> Iterator[Text]:
    shown = [found for found in report.findings if show_all or found.verdict.is_flag]
    for found in shown:
        yield finding_line(found)
        if found.past:
            yield Text("    " + _past(found.past, found.place), style="dim")
    for path, reason in report.skipped:
        yield Text.assemble((line_start(path), "bold"), ": skipped: ", line_start(reason))
    for place, reason in report.ignored if show_all else ():
        yield _place_line(place, Text("ignored", "dim"), line_start(reason) or "no reason given")
    for place in report.unexamined:
        yield _place_line(place, Text("not examined", "bold red"), "out of time")
    if shown or report.skipped or report.unexamined:
        yield Text()
    yield from map(Text, closing_lines(report))


def finding_line(found: Finding) -> Text:
    place, evidence = found.place, found.evidence
    details = counted(evidence.tokens, "token")
    if found.verdict != Verdict.TOO_SHORT:
        details = f"p = {evidence.p_value:.2g}, {details}"
    if found.verdict.is_flag:
        details += f", watermark '{evidence.watermark}'"
    return _place_line(place, Text(found.verdict, _STYLES[found.verdict]), details)


def _place_line(place: Place, state: Text, details: str) -> Text:
    where = (f"{_where(place)}:{place.column}:", "bold")
    return Text.assemble(where, " ", state, f" {line_start(place.name)} ({details})")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _where(place: Place) -> str:
    cell = f":cell {place.cell}" if place.cell else ""
    return f"{line_start(place.path)}{cell}:{place.start_line}"


def _past(past: Past, place: Place) -> str:
    if origin := past.origin:
        verb = "edited" if past.is_edit else "added"
        parts = [f"{verb} in {origin.commit[:10]} by {line_start(origin.author)}"]
        parts[0] += f" on {origin.date[:10]}"
    else:
        parts = ["already there where this shallow clone begins"]
    if past.tip is None:
        parts.append("no longer in the tip")
    else:
        state = "edited since, in the tip" if past.edited_since else "still in the tip"
        moved = f" at {_where(past.tip)}" if _where(past.tip) != _where(place) else ""
        renamed = f" as {line_start(past.tip.name)}" if past.tip.name != place.name else ""
        parts.append(state + moved + renamed)
    return "; ".join(parts)


def closing_lines(report: Report) -> Iterator[str]:
    counts = report.counts
    functions = sum(found.place.is_function for found in report.findings)
    examined = counted(functions, "function")
    if blocks := len(report.findings) - functions:
        examined += f" and {counted(blocks, 'other block')}"
    if report.commits is not None:
        examined += f" in {counted(report.commits, 'commit')}"
    elif report.files is not None:
        examined += f" in {counted(report.files, 'file')}"
    yield (
        f"Examined {examined}: {counts[Verdict.WATERMARKED]:,} watermarked, "
        f"{counts[Verdict.POSSIBLE]:,} possible, {counts[Verdict.NOT_DETECTED]:,} not detected, "
        f"{counts[Verdict.TOO_SHORT]:,} too short."
    )
    ignored = f" and ignored {counted(len(report.ignored), 'function')}" if report.ignored else ""
    expected = float(f"{report.expected_by_chance:.2g}")
    yield (
        f"Skipped {counted(len(report.skipped), 'file')}{ignored}. "
        f"Expected by chance: {expected:g} flags at p <= {report.false_alarm_rate:g}."
    )
    if report.unexamined:
        yield f"Ran out of time before {len(report.unexamined):,} more. Try `provenance check`."
    if report.shallow:
        yield "This clone is shallow. For the whole history, run `git fetch --unshallow`."
