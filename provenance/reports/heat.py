"""A span's text in fragments, each with its evidence."""

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from provenance.config.settings import Settings
from provenance.evidence import Evidence, Excerpt

Explain = Callable[[Settings | None, Excerpt], Evidence]
"""Gives evidence by token."""
_SLIGHT, _STRONG = 0.2, 0.8


class Fragment(NamedTuple):
    text: str
    line: int
    evidence: float

    @property
    def level(self) -> str | None:
        if abs(self.evidence) < _SLIGHT:
            return None
        direction = "for" if self.evidence > 0 else "against"
        return f"strongly {direction}" if abs(self.evidence) >= _STRONG else direction


def fragments(text: str, line: int, found: Evidence | None) -> Iterator[Fragment]:
    """The whole text, from its first line on. A character of several tokens gets their sum."""
    evidence = {0: 0.0}
    for start, value in (found and found.by_token) or ():
        evidence[start] = evidence.get(start, 0.0) + value
    for start, end in itertools.pairwise([*evidence, len(text)]):
        yield Fragment(text[start:end], line, evidence[start])
        line += text.count("\n", start, end)
