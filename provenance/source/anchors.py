"""Where the context of each span begins.

Neighbours share a beginning, so the scorer reads their lines once for them all. An anchor stays
until it is too far behind, and then moves up. After a long function it always does, so an edit
moves few anchors.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provenance.evidence import CONTEXT_CHARACTERS


class Reach(NamedTuple):
    """In characters."""

    least: int
    most: int

    def anchors(self, source: str, offsets: Iterable[int]) -> Iterator[int]:
        """For each of these rising offsets. -1 stands for a line break before the source."""
        anchor = -1
        for offset in offsets:
            if offset - anchor > self.most:
                anchor = self.anchor(source, offset)
            yield anchor

    def anchor(self, source: str, offset: int) -> int:
        """The last line break that is far enough above."""
        earliest = offset - self.most
        return max(source.rfind("\n", max(earliest, 0), max(offset - self.least, 0)), earliest, -1)


NEAR, FAR = Reach(100, 900), Reach(700, CONTEXT_CHARACTERS)
