"""What an edit added to a function."""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

from provenance.evidence import Excerpt
from provenance.source.anchors import FAR, NEAR

_WORD = re.compile(r"\w+|\S")
_QUOTES = str.maketrans("'", '"')
_MOSTLY = 0.5


class Addition(NamedTuple):
    start: int
    """Lines that are skipped."""
    counted: str
    """For the lines after those, up to the last new one: "+" if new."""

    def of(self, whole: Excerpt) -> Excerpt:
        lines = whole.text.split("\n")
        text = "\n".join(lines[self.start : self.start + len(self.counted)])
        indentation = text[: len(text) - len(text.lstrip(" \t"))]
        above = whole.above + "\n".join([*lines[: self.start], indentation])
        signature, head = (
            min(max(count - self.start, 0), len(self.counted))
            for count in (whole.signature_lines, whole.head_lines)
        )
        text = text.removeprefix(indentation)
        far, near = (max(reach.anchor(above, len(above)), 0) for reach in (FAR, NEAR))
        return Excerpt(above[far:], text, signature, head, self.counted, len(above) - near)


def find_addition(whole: Excerpt, earlier: Iterable[str]) -> Addition | None:
    """None if all is new. A line that was only touched up or reflowed is not."""
    lines = list(map(str.strip, whole.text.split("\n")))
    before = [line.strip() for text in earlier for line in text.split("\n")]
    old, kept = set(before), set(lines)
    removed = _pairs(" ".join(line for line in before if line not in kept))

    def is_new(line: str) -> bool:
        pairs = _pairs(line) if removed else set()
        return len(pairs & removed) <= _MOSTLY * len(pairs)

    flags = zip(lines, whole.counted or "+" * len(lines), strict=True)
    new = {
        row
        for row, (line, flag) in enumerate(flags)
        if line and flag == "+" and line not in old and is_new(line)
    }
    if len(new) == sum(map(bool, lines)):
        return None
    if not new:
        return Addition(0, " ")
    # The line before seeds the first tokens. The signature tells how the text was indented.
    first = min(new)
    start = first - 1 if first > whole.signature_lines else 0
    rows = range(start, max(new) + 1)
    return Addition(start, "".join(" +"[r in new or (r > first and not lines[r])] for r in rows))


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(itertools.pairwise(_WORD.findall(text.translate(_QUOTES))))
