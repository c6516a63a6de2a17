"""A span's text in pieces, each with its evidence."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from provenance.evidence import TokenEvidence
from provenance.source.spans import Span

_SLIGHT, _STRONG = 0.2, 0.8


class Piece(NamedTuple):
    text: str
    line: int
    evidence: float

    @property
    def level(self) -> str | None:
        if abs(self.evidence) < _SLIGHT:
            return None
        direction = "for" if self.evidence > 0 else "against"
        return f"strongly {direction}" if abs(self.evidence) >= _STRONG else direction


def pieces(span: Span, tokens: Sequence[TokenEvidence]) -> Iterator[Piece]:
    """The span's whole text. A character that takes several tokens gets their sum."""
    evidence = {0: 0.0}
    for start, value in tokens:
        evidence[start] = evidence.get(start, 0.0) + value
    numbers = list(itertools.chain(*span.lines))
    row = 0
    for start, end in itertools.pairwise([*evidence, len(span.text)]):
        yield Piece(span.text[start:end], numbers[row], evidence[start])
        row += span.text.count("\n", start, end)
