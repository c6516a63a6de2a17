"""Parsing a file in pieces, so that a new version of it costs only the pieces that changed."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from provenance.source.definitions import LONGEST_PARSED, Definition, parse_definitions
from provenance.source.indentation import definitions_by_indentation
from provenance.source.shapes import Shape, find_shapes

_PIECES_KEPT = 2048
_LONGEST_KEPT = 2**15
_NEXT_METHOD = "    def _(): 0\n"
_FUNCTION = r"(?:async )?def \w+[(\[]|@\w"
_TOP = re.compile(rf"\n(?={_FUNCTION}|class \w+[:(\[])")
_METHOD = re.compile(rf"\n(?=    (?:{_FUNCTION}))")
_CLASS = re.compile(r"class \w+(?=[^\n]*:\n\s*?^    \S)", re.MULTILINE)
_UNINDENTED = re.compile(r"\n[^\s#]")
_HEADER = re.compile(r"^[ ]*(?:async |def |class )", re.MULTILINE)


class Piece(NamedTuple):
    shapes: tuple[Shape, ...]
    lines: int
    characters: int
    """With the line break that follows."""


def find_pieces(source: str) -> list[Piece]:
    """A cut is right if all pieces parse: one inside a string or bracket would leave it open."""
    if "provenance:" not in source:  # An ignore comment speaks of the piece after it.
        pieces = [
            (_remembered if len(cut[1]) <= _LONGEST_KEPT else _piece)(*cut) for cut in _cuts(source)
        ]
        if all(pieces):
            return [piece for piece in pieces if piece]
    return [whole(source)]


def whole(source: str) -> Piece:
    parsed = parse_definitions(source) if len(source) <= LONGEST_PARSED else None
    shapes = find_shapes(
        source, definitions_by_indentation(source)[0] if parsed is None else parsed
    )
    return Piece(tuple(shapes), source.count("\n") + 1, len(source) + 1)


def _cuts(source: str) -> Iterator[tuple[str, str, str]]:
    """Each piece's text, between stand-ins for what its class has before and after it."""
    for text in _with_decorators(_TOP.split(source)):
        if not (header := _CLASS.match(text)):
            yield "", text, ""
            continue
        end = after.start() if (after := _UNINDENTED.search(text)) else len(text)
        first, *methods = _METHOD.split(text[:end])
        if not methods:
            yield "", text, ""
            continue
        methods[-1] += text[end:]
        *middle, last = _with_decorators(methods)
        yield "", first, _NEXT_METHOD
        yield from ((f"{header[0]}:\n", method, _NEXT_METHOD) for method in middle)
        yield f"{header[0]}:\n", last, ""


def _with_decorators(texts: list[str]) -> Iterator[str]:
    waiting: list[str] = []
    for text in texts:
        if text.startswith(("@", "    @")) and not _HEADER.search(text):
            waiting.append(text)
        elif waiting:
            yield "\n".join([*waiting, text])
            waiting = []
        else:
            yield text
    if waiting:
        yield "\n".join(waiting)


def _piece(header: str, text: str, footer: str) -> Piece | None:
    definitions = _sound_definitions(f"{header}{text}\n{footer}")
    if definitions is None:
        return None
    shapes = find_shapes(f"{header}{text}\n{footer}", definitions)
    if footer:
        shapes = [shape for shape in shapes if shape.offset < len(header) + len(text)]
    if header:
        shapes = [s._replace(row=s.row - 1, offset=s.offset - len(header)) for s in shapes if s.row]
    return Piece(tuple(shapes), text.count("\n") + 1, len(text) + 1)


def _sound_definitions(source: str) -> list[Definition] | None:
    if len(source) <= LONGEST_PARSED:
        return parse_definitions(source)
    definitions, is_closed = definitions_by_indentation(source)
    return definitions if is_closed else None


_remembered = functools.lru_cache(_PIECES_KEPT)(_piece)
