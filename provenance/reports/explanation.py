"""A function's source, coloured by each token's evidence."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from provenance.escaping import line_start, printable
from provenance.evidence import Evidence, Excerpt
from provenance.findings import Report
from provenance.reports.heat import Explain, Fragment, fragments
from provenance.reports.text import finding_lines, member_line, pool_lines
from provenance.reports.wording import odds

_LEGEND = {
    "strongly for": "black on green3",
    "for": "black on dark_sea_green2",
    "against": "black on misty_rose1",
    "strongly against": "black on light_coral",
}
_MARKS = dict(zip(_LEGEND, "#+-=", strict=True))


def token_evidence(excerpt: Excerpt, line: int, evidence: Evidence) -> list[dict[str, Any]]:
    found = fragments(excerpt.text, line, evidence)
    return [it._replace(evidence=round(it.evidence, 4))._asdict() for it in found]


def explanation_lines(report: Report, explain: Explain, in_colour: bool) -> Iterator[Text]:
    """Each finding that has its source, and each pool that is shown."""
    for found in report.findings:
        if excerpt := found.excerpt:
            yield from finding_lines(found)
            if found.verdict.is_flag:
                yield Text(f"    {odds(found.decisive.p_value)}.", "dim")
            evidence = explain(found.settings, excerpt)
            yield from _source_lines(excerpt, found.place.start_line, evidence, in_colour)
    for pool in report.telling_pools:
        yield from pool_lines(pool)
        yield Text(f"    {odds(pool.evidence.p_value)}. It adds up the evidence below.", "dim")
        for unit, excerpt in pool.excerpts.items():
            yield member_line(unit.place)
            evidence = explain(pool.settings, excerpt)
            yield from _source_lines(excerpt, unit.place.start_line, evidence, in_colour)
    if report.telling_pools or any(found.excerpt for found in report.findings):
        yield _legend(in_colour)


def _source_lines(
    excerpt: Excerpt, first: int, evidence: Evidence, in_colour: bool
) -> Iterator[Text]:
    """Without colour, a line of marks goes under each line of source."""
    yield Text()
    rows: list[list[tuple[str, str | None]]] = [[]]
    for fragment in (
        Fragment(excerpt.indentation, first, 0),
        *fragments(excerpt.text, first, evidence),
    ):
        for number, part in enumerate(fragment.text.split("\n")):
            if number:
                rows.append([])
            rows[-1].append((printable(part.replace("\t", "    ")), fragment.level))
    for number, row in enumerate(rows, first):
        margin = (f"{number:>5} | ", "dim")
        if in_colour:
            yield Text.assemble(margin, *((text, _LEGEND.get(at or "", "")) for text, at in row))
            continue
        yield Text.assemble(margin, line_start("".join(text for text, _ in row)))
        marks = "".join(_MARKS.get(at or "", " ") * Text(text).cell_len for text, at in row)
        if marks.strip():
            yield Text(f"      | {marks.rstrip()}")
    yield Text()


def _legend(in_colour: bool) -> Text:
    legend = (
        Text(f" {level} ", style) if in_colour else Text(f"{_MARKS[level]} {level}")
        for level, style in _LEGEND.items()
    )
    return Text("Evidence of the mark: ") + Text("  ").join(legend)
