"""Cutting a file into spans, so that each line is tested at most once."""

import hashlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from provenance.evidence import Excerpt
from provenance.source.definitions import Definition, find_definitions
from provenance.source.ignores import ignore_reason, is_ignore_line

MODULE = "<module>"
CONTEXT_CHARACTERS = 1280
_SHEBANG_OR_CODING = re.compile(r"#!|\s*#.*coding[:=]")


@dataclass(frozen=True)
class Span:
    """A function without those nested in it, or a run of statements outside any function."""

    name: str
    is_function: bool
    lines: tuple[range, ...]
    """The numbers, from 1, of the lines that `text` holds."""
    end_line: int
    cell: int | None
    column: int
    """Characters before the name, or before the first statement."""
    excerpt: Excerpt
    ignore_reason: str | None
    """From a `# provenance: ignore` comment."""

    @property
    def text(self) -> str:
        return self.excerpt.text

    @property
    def start_line(self) -> int:
        return self.lines[0].start

    @property
    def own_name(self) -> str:
        return self.name.rpartition(".")[2]

    @cached_property
    def fingerprint(self) -> bytes:
        """Unchanged by moving, renaming or re-indenting."""
        words = re.split(r"(\w+)", self.text)
        own_name = self.own_name
        nameless = "".join(["\0" if word == own_name else word for word in words])
        lines = filter(None, map(str.strip, nameless.split("\n")))
        return hashlib.blake2b("\n".join(lines).encode(), digest_size=16).digest()


def find_spans(source: bytes, cell: int | None = None) -> list[Span]:
    """The spans of UTF-8 source with LF line ends, in file order."""
    file = _File(source.decode().split("\n"), cell)
    owners: list[Definition | None] = [None] * len(file.lines)
    names: dict[Definition | None, str] = {}
    unscored = set(range(file.first_row))
    for found in find_definitions(source):
        outer = owners[found.row]
        names[found] = f"{names[outer]}.{found.name}" if outer else found.name
        if found.is_class and outer and not outer.is_class:
            continue  # A local class's own lines stay with its function.
        owners[found.row : found.end_row + 1] = [found] * (found.end_row + 1 - found.row)
        unscored.update(range(found.decorator_row, found.row))

    spans = []
    function_rows: dict[Definition, list[range]] = {}
    for owner, rows in _runs(owners, unscored):
        if owner and not owner.is_class:
            function_rows.setdefault(owner, []).append(rows)
        elif rows := file.without_margins(rows):
            spans.append(file.statements(f"{names[owner]}.<body>" if owner else MODULE, rows))
    spans += (file.function(names[found], found, rows) for found, rows in function_rows.items())
    return sorted(spans, key=lambda span: span.start_line)


def _runs(
    owners: list[Definition | None], unscored: set[int]
) -> Iterator[tuple[Definition | None, range]]:
    by_owner = itertools.groupby(range(len(owners)), lambda row: (owners[row], row in unscored))
    for (owner, is_unscored), group in by_owner:
        if not is_unscored:
            rows = list(group)
            yield owner, range(rows[0], rows[-1] + 1)


class _File:
    def __init__(self, lines: list[str], cell: int | None) -> None:
        self.lines = lines
        self._cell = cell
        # How a file is run or encoded must not change the evidence in it.
        self.first_row = 0
        while self.first_row < len(lines) and self._is_preamble(self.first_row):
            self.first_row += 1

    def _is_preamble(self, row: int) -> bool:
        line = self.lines[row]
        return not line.strip() or bool(row < 2 and _SHEBANG_OR_CODING.match(line))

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
        indent = self._indent(rows[0])
        return Span(
            name=name,
            is_function=False,
            lines=(range(rows.start + 1, rows.stop + 1),),
            end_line=rows.stop,
            cell=self._cell,
            column=indent,
            excerpt=Excerpt(self._above(rows[0]), self._text([rows])),
            ignore_reason=ignore_reason(self.lines, rows[:1]),
        )

    def function(self, name: str, found: Definition, parts: list[range]) -> Span:
        header = re.match(r"\s*(async\s+)?def\s+", self.lines[found.row])
        return Span(
            name=name,
            is_function=True,
            lines=tuple(range(rows.start + 1, rows.stop + 1) for rows in parts),
            end_line=found.end_row + 1,
            cell=self._cell,
            column=header.end() if header else self._indent(found.row),
            excerpt=Excerpt(
                self._above(found.row),
                self._text(parts),
                len(self._text([range(found.row, found.signature_end_row + 1)])),
                len(self._text([range(found.row, found.docstring_end_row + 1)])),
            ),
            ignore_reason=ignore_reason(
                self.lines, range(found.decorator_row, found.signature_end_row + 1)
            ),
        )

    def _indent(self, row: int) -> int:
        return len(self.lines[row]) - len(self.lines[row].lstrip())

    def _text(self, parts: list[range]) -> str:
        return "\n".join(["\n".join(self.lines[rows.start : rows.stop]) for rows in parts]).strip()

    def _above(self, row: int) -> str:
        above = "\n" + self.lines[row][: self._indent(row)]
        while row > self.first_row and len(above) < CONTEXT_CHARACTERS:
            row -= 1
            above = "\n" + self.lines[row][-CONTEXT_CHARACTERS:] + above
        return above[-CONTEXT_CHARACTERS:]
