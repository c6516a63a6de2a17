"""Cutting source into functions and the runs of statements between them."""

import hashlib
import itertools
import re
from typing import NamedTuple

from provenance.source.definitions import Definition
from provenance.source.ignores import ignore_reason, is_ignore_line

MODULE = "<module>"
_DEEPEST_TESTED = 8
"""Functions around one that still gets a test of its own. Each holds a copy of its text."""
_IDLE_ZERO = re.compile(rb"\.0\b|0\.(?<!\w0\.)")
_LAYOUT = b' \t\n\f\\"(),;'


class Shape(NamedTuple):
    """All that a span is, wherever its piece of source may stand in a file."""

    name: str
    is_function: bool
    row: int
    offset: int
    """Characters before the text."""
    text: str
    column: int
    """Characters before the name, or before the first statement."""
    fingerprint: str
    """Unchanged by moving, renaming or re-indenting."""
    loose_fingerprint: str
    """Unchanged by a formatter too."""
    ignore_reason: str | None
    """From a `# provenance: ignore` comment."""
    signature_lines: int = 0
    head_lines: int = 0
    is_nested: bool = False
    """Its lines are also those of a function around it."""
    counted: str = ""


def find_shapes(source: str, definitions: list[Definition]) -> list[Shape]:
    """In the order of their first lines."""
    file = _File(source)
    owners: list[Definition | None] = [None] * len(file.lines)
    names: dict[Definition | None, str] = {}
    depths: dict[Definition | None, int] = {None: 0}
    decorators: set[int] = set()
    shapes = []
    for found in definitions:
        outer = owners[found.row]
        names[found] = f"{names[outer]}.{found.name}" if outer else found.name
        is_nested = bool(outer and not outer.is_class)
        depths[found] = depths[outer] + is_nested
        if depths[found] > _DEEPEST_TESTED:
            continue
        if not found.is_class:
            shapes.append(file.function(names[found], found, is_nested))
        elif is_nested:
            continue  # A local class's own lines stay with its function.
        owners[found.row : found.end_row + 1] = [found] * (found.end_row + 1 - found.row)
        decorators.update(range(found.decorator_row, found.row))

    runs = itertools.groupby(range(len(owners)), lambda row: (owners[row], row in decorators))
    for (owner, is_decorator), group in runs:
        if not is_decorator and (owner is None or owner.is_class):
            rows = list(group)
            if kept := file.without_margins(range(rows[0], rows[-1] + 1)):
                shapes.append(file.statements(f"{names[owner]}.<body>" if owner else MODULE, kept))
    return _less_what_is_ignored(sorted(shapes, key=lambda shape: shape.row))


def _less_what_is_ignored(shapes: list[Shape]) -> list[Shape]:
    """An ignored function must not flag the one around it."""
    ignored = {row for shape in shapes if shape.ignore_reason is not None for row in _rows(shape)}
    return [
        shape._replace(counted="".join(" " if row in ignored else "+" for row in _rows(shape)))
        if ignored and shape.row not in ignored and not ignored.isdisjoint(_rows(shape))
        else shape
        for shape in shapes
    ]


def _rows(shape: Shape) -> range:
    return range(shape.row, shape.row + shape.text.count("\n") + 1)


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
        self.lines = source.split("\n")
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

    def statements(self, name: str, rows: range) -> Shape:
        indent = len(self.lines[rows[0]]) - len(self.lines[rows[0]].lstrip())
        text = "\n".join(self.lines[rows.start : rows.stop]).strip()
        offset = self._lengths[rows.start] + rows.start + indent
        reason = ignore_reason(self.lines, rows[:1])
        return Shape(
            name, False, rows.start, offset, text, indent, *_fingerprints(text, name), reason
        )

    def function(self, name: str, found: Definition, is_nested: bool) -> Shape:
        shape = self.statements(name, range(found.row, found.end_row + 1))
        header = re.match(r"\s*(async\s+)?def\s+", self.lines[found.row])
        return shape._replace(
            is_function=True,
            column=header.end() if header else shape.column,
            ignore_reason=ignore_reason(
                self.lines, range(found.decorator_row, found.signature_end_row + 1)
            ),
            signature_lines=found.signature_end_row + 1 - found.row,
            head_lines=found.docstring_end_row + 1 - found.row,
            is_nested=is_nested,
        )
