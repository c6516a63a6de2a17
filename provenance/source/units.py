"""What a run keeps of each function that it examines: everything but the text."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple, Self

from provenance.evidence import Excerpt
from provenance.source.edits import Addition, find_addition
from provenance.source.spans import Span

STAGED = "staged"
"""Stands for the commit to come."""


class Place(NamedTuple):
    path: str
    name: str
    is_function: bool
    start_line: int
    end_line: int
    column: int
    cell: int | None
    repository: str | None = None

    @classmethod
    def of(cls, path: str, span: Span) -> Self:
        lines = span.lines
        return cls(
            path, span.name, span.is_function, lines[0], lines[-1], span.column + 1, span.cell
        )

    @property
    def order(self) -> tuple[str, str, int, int]:
        return self.repository or "", self.path, self.cell or 0, self.start_line


class Unit(NamedTuple):
    """One version of a function or other block."""

    place: Place
    addition: Addition | None
    """If only part of it is new, that part is what is tested."""
    fingerprint: str
    ignore_reason: str | None
    is_nested: bool
    digest: str
    whole_digest: str
    characters: int
    lineage: int | None = None
    """Shared by the versions of one function."""
    commit: str | None = None
    blob: str = ""
    is_edit: bool = False
    loose_fingerprint: str = ""
    lines: int = 0
    """Those that are new and not blank."""

    @property
    def function(self) -> object:
        """Equal for the versions of one function."""
        return self if self.lineage is None else (self.place.repository, self.lineage)

    def added_lines(self, rows: range = range(2**31)) -> tuple[int, int] | None:
        """The first and last line that count, of these rows of what is tested."""
        place, addition = self.place, self.addition
        counted = addition.counted if addition else "+" * (place.end_line + 1 - place.start_line)
        start = place.start_line + (addition.start if addition else 0)
        first, last = (find("+", rows.start, rows.stop) for find in (counted.find, counted.rfind))
        return (start + first, start + last) if first >= 0 else None

    def tested(self, whole: Excerpt) -> Excerpt:
        return self.addition.of(whole) if self.addition else whole


def make_unit(path: str, span: Span, earlier: Sequence[str] = ()) -> Unit:
    """`earlier` holds the texts that this one was edited from."""
    whole = span.excerpt
    addition = find_addition(whole, earlier) if earlier else None
    tested = addition.of(whole) if addition else whole
    digest = tested.digest
    rows = zip(tested.counted or itertools.repeat("+"), tested.text.split("\n"), strict=False)
    return Unit(
        Place.of(path, span),
        addition,
        span.fingerprint,
        span.ignore_reason,
        span.is_nested,
        digest,
        whole.digest if addition else digest,
        len(tested.text),
        is_edit=bool(earlier),
        loose_fingerprint=span.loose_fingerprint,
        lines=sum(flag == "+" and bool(line.strip()) for flag, line in rows),
    )
