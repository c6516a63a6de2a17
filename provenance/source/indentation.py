"""Bounding functions by logical lines and indentation, where tree-sitter fails or is too costly.

On valid code it gives what tree-sitter does. In damaged code, an open bracket or a merge marker
affects only its own function.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from provenance.errors import UnusableSourceError
from provenance.source.definitions import Definition

MAX_NESTING = 200
"""Twice what Python itself compiles."""

_STRING_OR_COMMENT = re.compile(r"""#.*|'''|\"\"\"|(['"])(?:\\(?s:.)|(?!\1).)*+\1?""")
_REST_OF = {
    quotes: re.compile(rf"(?s)(?:\\.|(?!{quotes}).)*+{quotes}") for quotes in ("'''", '"""')
}
_BRACKET_OR_HEADER = re.compile(r"([(\[{])|([)\]}])|^[ \t\f]*+(?:def|class)\b", re.MULTILINE)
_BRACKET_OR_COLON = re.compile(r"[()\[\]{}:]")
_HEADER = re.compile(r"\s*+(?:(class)|(?:async[\s\\]+)?def)[\s\\]+([^\s\\(\[:]+)")
_DOCSTRING = re.compile(r"(?i)[\s\\]*+[rubft]{0,2}'\n*+'(?=[ \t]*+(?:[#;,]|\Z))")
_ENDS_NO_BLOCK = re.compile(r"\s*[)\]}]|([<=>|])\1{6}")


class _Line(NamedTuple):
    """A logical line. A string is only quotes and line breaks here, and a comment only `#`."""

    row: int
    text: str

    @property
    def end_row(self) -> int:
        return self.row + self.text.count("\n")

    @property
    def indent(self) -> int:
        margin = self.text[: len(self.text) - len(self.text.lstrip(" \t\f"))].rpartition("\f")[2]
        return len(margin) + 7 * margin.count("\t")


@dataclass
class _Block:
    indent: int
    found: Definition
    body_indent: int | None = None
    """None until the first statement below the header."""


def definitions_by_indentation(source: str) -> tuple[list[Definition], bool]:
    """In the order of their first lines; and whether every string and bracket is closed."""
    masked, are_strings_closed = _masked(source)
    pairs, are_brackets_closed = _bracket_pairs(masked)
    is_closed = are_strings_closed and are_brackets_closed and not masked.rstrip().endswith("\\")
    return sorted(_definitions(_logical_lines(masked, pairs))), is_closed


def comments_in(source: str) -> Iterator[str]:
    return (source[start:end] for start, end in _literals(source) if source[start] == "#")


def _literals(source: str) -> Iterator[tuple[int, int]]:
    """Where each string and comment is. Triple quotes that never close stand alone."""
    end, never_closed = 0, set()
    while found := _STRING_OR_COMMENT.search(source, end):
        end = found.end()
        if found[0] in _REST_OF and found[0] not in never_closed:
            if rest := _REST_OF[found[0]].match(source, end):
                end = rest.end()
            else:
                never_closed.add(found[0])
        yield found.start(), end


def _masked(source: str) -> tuple[str, bool]:
    """A line break in a string becomes \\r, which the source has none of."""
    parts: list[str] = []
    last, is_closed = 0, True
    for start, end in _literals(source):
        breaks = "\r" * source.count("\n", start, end)
        parts += source[last:start], "#" if source[start] == "#" else f"'{breaks}'"
        is_closed &= end - start > 3 or source[start:end] not in _REST_OF
        last = end
    return "".join(parts) + source[last:], is_closed


def _bracket_pairs(masked: str) -> tuple[list[tuple[int, int]], bool]:
    """The outermost pairs of brackets, in order."""
    pairs: list[tuple[int, int]] = []
    opened: list[int] = []
    is_closed = True
    for found in _BRACKET_OR_HEADER.finditer(masked):
        if found[1]:
            opened.append(found.start())
        elif found[2] and opened:
            start = opened.pop()
            while pairs and pairs[-1][0] > start:
                pairs.pop()
            pairs.append((start, found.start()))
        elif opened or found[2]:  # No header stands in brackets.
            opened, is_closed = [], False
    return pairs, is_closed and not opened


def _logical_lines(masked: str, brackets: list[tuple[int, int]]) -> Iterator[_Line]:
    pairs, past_the_end = iter(brackets), (len(masked), len(masked))
    opening, closing = next(pairs, past_the_end)
    row = start = 0
    for found in re.finditer(r"(?<!\\)\n|\Z", masked):
        while closing < found.start():
            opening, closing = next(pairs, past_the_end)
        if found.start() <= opening:
            text = masked[start : found.start()].replace("\r", "\n")
            if text.strip():
                yield _Line(row, text)
            row, start = row + text.count("\n") + 1, found.end()


def _definitions(lines: Iterator[_Line]) -> Iterator[Definition]:
    blocks: list[_Block] = []
    levels, last_row, decorator_row = [0], 0, None
    comments: list[tuple[int, int]] = []
    for line in itertools.chain(lines, [_Line(-1, "end")]):
        indent, first = line.indent, line.text.lstrip()[0]
        if first == "#":
            comments.append((line.row, indent))
            continue
        if not _ENDS_NO_BLOCK.match(line.text):
            comments.reverse()
            while blocks and blocks[-1].indent >= indent:
                block = blocks.pop()
                # Comments that follow belong to it for as long as they are indented as its body.
                while comments and block.body_indent and comments[-1][1] >= block.body_indent:
                    last_row, _ = comments.pop()
                yield block.found._replace(end_row=last_row)
            if blocks and blocks[-1].body_indent is None:
                _begin_body(blocks[-1], line)
            if header := _HEADER.match(line.text):
                blocks.append(_Block(indent, _definition(line, header, decorator_row)))
            if first != "@" or decorator_row is None:
                decorator_row = line.row if first == "@" else None
            _note_level(levels, indent)
        last_row, comments = line.end_row, []


def _definition(line: _Line, header: re.Match[str], decorator_row: int | None) -> Definition:
    depth, colon = 0, 0
    for mark in _BRACKET_OR_COLON.finditer(line.text):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if mark[0] == ":" and not depth:
            colon = mark.end()
            break
    head_end = docstring.end() if (docstring := _DOCSTRING.match(line.text, colon)) else colon
    row, signature, head = (line.row + line.text.count("\n", 0, at) for at in (0, colon, head_end))
    first = row if decorator_row is None else decorator_row
    return Definition(row, row, header[2], bool(header[1]), first, signature, head)


def _begin_body(block: _Block, line: _Line) -> None:
    block.body_indent = line.indent
    if docstring := _DOCSTRING.match(line.text):
        block.found = block.found._replace(docstring_end_row=line.row + docstring[0].count("\n"))


def _note_level(levels: list[int], indent: int) -> None:
    while levels[-1] > indent:
        levels.pop()
    if levels[-1] < indent:
        levels.append(indent)
        if len(levels) > MAX_NESTING + 1:
            raise UnusableSourceError(f"indented deeper than the limit of {MAX_NESTING} levels")
