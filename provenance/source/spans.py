"""Cutting source into spans: its functions, and the runs of statements between them."""

import hashlib
import itertools
import re
from typing import NamedTuple

from provenance.evidence import Excerpt
from provenance.source.definitions import Definition
from provenance.source.ignores import ignore_reason, is_ignore_line

MODULE = "<module>"
_DEEPEST_TESTED = 8
"""Functions around one that still gets a test of its own. Each holds a copy of its text."""
_IDLE_ZERO = re.compile(rb"\.0\b|0\.(?<!\w0\.)")
_LAYOUT = b' \t\n\f\\"(),;'


class Span(NamedTuple):
    start_line: int
    offset: int
    """Characters of `source` before the text."""
    source: str
    cell: int | None
    anchors: tuple[int, int]
    """The offsets at which its long and its short context begin."""
    name: str
    text: str
    column: int
    """Characters before the name, or before the first statement."""
    fingerprint: str
    """Unchanged by moving, renaming or re-indenting."""
    loose_fingerprint: str
    """Unchanged by a formatter too."""
    ignore_reason: str | None
    """From a `# provenance: ignore` comment."""
    is_function: bool = False
    is_nested: bool = False
    """Its lines are also those of a function around it."""
    signature_lines: int = 0
    head_lines: int = 0
    counted: str = ""

    def moved(
        self, lines: int, offset: int, source: str, cell: int | None, anchors: tuple[int, int]
    ) -> "Span":
        """The same span, further down a larger source."""
        return Span._make((self.start_line + lines, offset, source, cell, anchors, *self[5:]))

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def lines(self) -> range:
        """Counted from 1."""
        return range(self.start_line, self.start_line + self.text.count("\n") + 1)

    @property
    def excerpt(self) -> Excerpt:
        start, near = self.anchors
        above = "\n" * (start < 0) + self.source[max(start, 0) : self.offset]
        heads = self.signature_lines, self.head_lines
        return Excerpt(above, self.text, *heads, self.counted, self.offset - near)


def cut_into_spans(source: str, definitions: list[Definition]) -> list[Span]:
    """In the order of their first lines."""
    file = _File(source)
    owners: list[Definition | None] = [None] * len(file.lines)
    names: dict[Definition | None, str] = {}
    depths: dict[Definition | None, int] = {None: 0}
    decorators: set[int] = set()
    spans = []
    for found in definitions:
        outer = owners[found.row]
        names[found] = f"{names[outer]}.{found.name}" if outer else found.name
        is_nested = bool(outer and not outer.is_class)
        depths[found] = depths[outer] + is_nested
        if depths[found] > _DEEPEST_TESTED:
            continue
        if not found.is_class:
            spans.append(file.function(names[found], found, is_nested))
        elif is_nested:
            continue  # A local class's own lines stay with its function.
        owners[found.row : found.end_row + 1] = [found] * (found.end_row + 1 - found.row)
        decorators.update(range(found.decorator_row, found.row))

    runs = itertools.groupby(range(len(owners)), lambda row: (owners[row], row in decorators))
    for (owner, is_decorator), group in runs:
        if not is_decorator and (owner is None or owner.is_class):
            rows = list(group)
            if kept := file.without_margins(range(rows[0], rows[-1] + 1)):
                spans.append(file.statements(f"{names[owner]}.<body>" if owner else MODULE, kept))
    return _less_what_is_ignored(sorted(spans, key=lambda span: span.start_line))


def _less_what_is_ignored(spans: list[Span]) -> list[Span]:
    """An ignored function must not flag the one around it."""
    ignored = {row for span in spans if span.ignore_reason is not None for row in span.lines}
    return [
        span._replace(counted="".join(" " if row in ignored else "+" for row in span.lines))
        if ignored and span.start_line not in ignored and not ignored.isdisjoint(span.lines)
        else span
        for span in spans
    ]


def _fingerprints(text: str, name: str) -> tuple[str, str]:
    own_name = name.rpartition(".")[2]
    if text.count(own_name) == 1 and f"def {own_name}(" in text:
        nameless = text.replace(own_name, "\0")  # The usual case, and far quicker.
    else:
        nameless = "".join(
            ["\0" if word == own_name else word for word in re.split(r"(\w+)", text)]
        )
    lines = filter(None, map(str.strip, nameless.split("\n")))
    return _digest("\n".join(lines).encode()), _digest(_without_formatting(nameless))


def _without_formatting(text: str) -> bytes:
    """Less what a formatter may change: layout, brackets, quotes and the spelling of literals."""
    plain = text.encode().lower().replace(b"'", b'"')
    for spelling, other in ((b'fr"', b'rf"'), (b'f"', b'"'), (b'u"', b'"'), (b"e+", b"e")):
        plain = plain.replace(spelling, other)
    return _IDLE_ZERO.sub(b".", plain).translate(None, _LAYOUT)


def _digest(text: bytes) -> str:
    return hashlib.blake2b(text, digest_size=16).hexdigest()


class _File:
    def __init__(self, source: str) -> None:
        self._source, self.lines = source, source.split("\n")
        self._lengths = list(itertools.accumulate(map(len, self.lines), initial=0))

    def without_margins(self, rows: range) -> range:
        """Less blank lines at both ends, and last lines that speak of the function below."""
        while rows and not self.lines[rows[0]].strip():
            rows = rows[1:]
        while rows and (
            self.lines[rows[-1]].strip()[:1] in ("", "@") or is_ignore_line(self.lines[rows[-1]])
        ):
            rows = rows[:-1]
        return rows

    def statements(self, name: str, rows: range) -> Span:
        indent = len(self.lines[rows[0]]) - len(self.lines[rows[0]].lstrip())
        text = "\n".join(self.lines[rows.start : rows.stop]).strip()
        offset = self._lengths[rows.start] + rows.start + indent
        reason = ignore_reason(self.lines, rows[:1])
        fingerprints = _fingerprints(text, name)
        place = rows.start + 1, offset, self._source, None, (-1, -1)
        return Span(*place, name, text, indent, *fingerprints, reason)

    def function(self, name: str, found: Definition, is_nested: bool) -> Span:
        span = self.statements(name, range(found.row, found.end_row + 1))
        header = re.match(r"\s*(async\s+)?def\s+", self.lines[found.row])
        return span._replace(
            is_function=True,
            column=header.end() if header else span.column,
            ignore_reason=ignore_reason(
                self.lines, range(found.decorator_row, found.signature_end_row + 1)
            ),
            signature_lines=found.signature_end_row + 1 - found.row,
            head_lines=found.docstring_end_row + 1 - found.row,
            is_nested=is_nested,
        )
