"""The ways in which an assistant may have written an excerpt. Each gives other tokens."""

import json
import re
from typing import NamedTuple

from provenance.evidence import Excerpt, Spelling

_LEVEL = 4
_JSON_PRIOR = 0.2
_HEADER = re.compile(r"(?:async\s+)?def\s+\w+[^(]*\(\s*((?:self|cls)\b)?")
_INDENTATION = re.compile(r"(?<=\n)[ \t]*+(?!\n)")


class Variant(NamedTuple):
    spelling: Spelling = Spelling.AS_IS
    unit: int = _LEVEL
    """The columns of one level of indentation in the file."""
    shift: int = 0
    """Columns to add to each line."""

    def apply(self, text: str) -> str:
        if self.spelling == Spelling.JSON:
            return json.dumps(text, ensure_ascii=False)[1:-1]
        if self.spelling == Spelling.REINDENTED:
            return _INDENTATION.sub(self._reindented, text)
        return text

    def _reindented(self, indentation: re.Match[str]) -> str:
        return " " * (_columns(indentation[0]) * _LEVEL // self.unit + self.shift)


AS_IS = Variant()


def variants_of(excerpt: Excerpt) -> dict[Variant, float]:
    """Each with its chance, judged without the key. The first is the text as it is."""
    moves = _moves(excerpt)
    chances = {AS_IS: 1 - sum(moves.values()), **moves}
    chances = {variant: chance * (1 - _JSON_PRIOR) for variant, chance in chances.items()}
    return chances | {Variant(Spelling.JSON): _JSON_PRIOR}


def _moves(excerpt: Excerpt) -> dict[Variant, float]:
    """Assistants indent by four spaces, and write functions at the top and methods one level in."""
    if not (header := _HEADER.match(excerpt.text)):
        return {}
    own = _columns(excerpt.indentation)
    body = next(filter(str.strip, excerpt.text.split("\n")[excerpt.signature_lines or 1 :]), "")
    unit = _columns(body) - own if _columns(body) > own else _LEVEL
    depth, natural = own * _LEVEL // unit, _LEVEL * bool(header[1])
    is_restyled = unit != _LEVEL or body.startswith("\t")
    chances = {0: 0.15, depth - _LEVEL: 0.15, depth: 0.15, natural: 0.6}
    return {
        Variant(Spelling.REINDENTED, unit, target - depth): chance / (1 + is_restyled / 4)
        for target, chance in chances.items()
        if target >= 0 and (target != depth or is_restyled)
    }


def _columns(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip(" \t"))].expandtabs(_LEVEL))
