"""Parsing a file in pieces, so that a new version of it costs only the pieces that changed."""

import functools
import re
from collections.abc import Iterator

from provenance.source.anchors import FAR, NEAR
from provenance.source.definitions import LONGEST_PARSED, Definition, parse_definitions
from provenance.source.indentation import definitions_by_indentation
from provenance.source.spans import Span, cut_into_spans

_PIECES_KEPT = 2048
_LONGEST_KEPT = 2**15
# How a file is run or encoded must not change the evidence in it.
_PREAMBLE = re.compile(r"(?:(?:#!.*|[^\S\n]*(?:#.*coding[:=].*)?)(?:\n|\Z)){0,2}(?:[^\S\n]*\n)*+")
_NEXT_METHOD = "    def _(): 0\n"
_FUNCTION = r"(?:async )?def \w+[(\[]|@\w"
_TOP = re.compile(rf"\n(?={_FUNCTION}|class \w+[:(\[])")
_METHOD = re.compile(rf"\n(?=    (?:{_FUNCTION}))")
_CLASS = re.compile(r"class \w+(?=[^\n]*:\n\s*?^    \S)", re.MULTILINE)
_UNINDENTED = re.compile(r"\n[^\s#]")
_HEADER = re.compile(r"^[ ]*(?:async |def |class )", re.MULTILINE)


def find_spans(source: str, cell: int | None = None) -> list[Span]:
    """The spans of source with LF line ends, in file order."""
    preamble = _PREAMBLE.match(source)
    start = preamble.end() if preamble else 0
    lines, characters, source = source.count("\n", 0, start), 0, source[start:]
    found: list[tuple[Span, int, int]] = []
    for text, spans in _pieces(source):
        found += [(span, lines, characters + span.offset) for span in spans]
        lines, characters = lines + text.count("\n") + 1, characters + len(text) + 1
    offsets = [offset for _, _, offset in found]
    anchors = zip(FAR.anchors(source, offsets), NEAR.anchors(source, offsets), strict=True)
    return [
        span.moved(lines, offset, source, cell, own)
        for (span, lines, offset), own in zip(found, anchors, strict=True)
    ]


def _pieces(source: str) -> list[tuple[str, list[Span]]]:
    """A cut is right if all pieces parse: one inside a string or bracket would leave it open."""
    if "provenance:" not in source:  # An ignore comment speaks of the piece after it.
        cuts = list(_cuts(source))
        parsed = [(_remembered if len(cut[1]) <= _LONGEST_KEPT else _piece)(*cut) for cut in cuts]
        if None not in parsed:
            return [(cut[1], spans or []) for cut, spans in zip(cuts, parsed, strict=True)]
    definitions = parse_definitions(source) if len(source) <= LONGEST_PARSED else None
    if definitions is None:
        definitions, _ = definitions_by_indentation(source)
    return [(source, cut_into_spans(source, definitions))]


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


def _piece(header: str, text: str, footer: str) -> list[Span] | None:
    source = f"{header}{text}\n{footer}"
    if (definitions := _sound_definitions(source)) is None:
        return None
    own = (
        it for it in cut_into_spans(source, definitions) if 0 <= it.offset - len(header) < len(text)
    )
    return [it.moved(-bool(header), it.offset - len(header), "", None, it.anchors) for it in own]


def _sound_definitions(source: str) -> list[Definition] | None:
    if len(source) <= LONGEST_PARSED:
        return parse_definitions(source)
    definitions, is_closed = definitions_by_indentation(source)
    return definitions if is_closed else None


_remembered = functools.lru_cache(_PIECES_KEPT)(_piece)
