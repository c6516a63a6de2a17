"""A function's source, coloured by each token's evidence."""

from collections.abc import Iterator
from typing import Any

from rich.text import Text

from provenance.escaping import line_start, printable
from provenance.findings import Finding
from provenance.reports.as_json import finding_object
from provenance.reports.heat import Fragment, fragments
from provenance.reports.text import finding_line
from provenance.reports.wording import marked_part
from provenance.source.spans import Span

_LEGEND = {
    "strongly for": "black on green3",
    "for": "black on dark_sea_green2",
    "against": "black on misty_rose1",
    "strongly against": "black on light_coral",
}
_MARKS = dict(zip(_LEGEND, "#+-=", strict=True))


def explanation_object(found: Finding, span: Span) -> dict[str, Any]:
    by_token = [
        fragment._replace(evidence=round(fragment.evidence, 4))._asdict()
        for fragment in fragments(span.text, span.start_line, found.evidence)
    ]
    return finding_object(found) | {"token_evidence": by_token}


def explanation_lines(found: Finding, span: Span, in_colour: bool) -> Iterator[Text]:
    """Without colour, a line of marks goes under each line of source."""
    yield finding_line(found)
    if part := marked_part(found):
        yield Text(f"    {part}", "dim")
    yield Text()
    indent = Fragment(span.excerpt.indentation, span.start_line, 0)
    rows: list[list[tuple[str, str | None]]] = [[]]
    for fragment in (indent, *fragments(span.text, span.start_line, found.evidence)):
        for number, part in enumerate(fragment.text.split("\n")):
            if number:
                rows.append([])
            rows[-1].append((printable(part.replace("\t", "    ")), fragment.level))
    for number, row in zip(span.lines, rows, strict=False):
        margin = (f"{number:>5} | ", "dim")
        if in_colour:
            yield Text.assemble(margin, *((text, _LEGEND.get(at or "", "")) for text, at in row))
            continue
        yield Text.assemble(margin, line_start("".join(text for text, _ in row)))
        marks = "".join(_MARKS.get(at or "", " ") * Text(text).cell_len for text, at in row)
        if marks.strip():
            yield Text(f"      | {marks.rstrip()}")
    yield Text()
    legend = (
        Text(f" {level} ", style) if in_colour else Text(f"{_MARKS[level]} {level}")
        for level, style in _LEGEND.items()
    )
    yield Text("Evidence of the mark: ") + Text("  ").join(legend)
