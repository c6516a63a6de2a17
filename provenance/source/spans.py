"""The functions and other blocks of a file, each in its place."""

import re
from typing import NamedTuple

from provenance.evidence import CONTEXT_CHARACTERS, Excerpt
from provenance.source.pieces import find_pieces
from provenance.source.shapes import Shape

# How a file is run or encoded must not change the evidence in it.
_PREAMBLE = re.compile(
    r"(?:(?:#!.*|[^\S\n]*(?:#.*coding[:=].*)?)(?:\n|\Z)){0,2}(?:[^\S\n]*\n)*+",
)


class Span(NamedTuple):
    shape: Shape
    start_line: int
    cell: int | None
    source: str
    offset: int

    @property
    def name(self) -> str:
        return self.shape.name

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def text(self) -> str:
        return self.shape.text

    @property
    def lines(self) -> range:
        """Counted from 1."""
        return range(self.start_line, self.start_line + self.text.count("\n") + 1)

    @property
    def excerpt(self) -> Excerpt:
        shape, start = self.shape, self.offset - CONTEXT_CHARACTERS
        above = (
            self.source[start : self.offset] if start >= 0 else "\n" + self.source[: self.offset]
        )
        return Excerpt(above, shape.text, shape.signature_lines, shape.head_lines, shape.counted)


def find_spans(source: str, cell: int | None = None) -> list[Span]:
    """The spans of source with LF line ends, in file order."""
    preamble = _PREAMBLE.match(source)
    start = preamble.end() if preamble else 0
    line, offset, source = source.count("\n", 0, start) + 1, 0, source[start:]
    spans = []
    for shapes, lines, characters in find_pieces(source):
        spans += [Span(it, line + it.row, cell, source, offset + it.offset) for it in shapes]
        line, offset = line + lines, offset + characters
    return spans
