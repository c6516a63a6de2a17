"""A very long excerpt is tested in sections, to bound memory. Its p-value pays for their number."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from provenance.evidence import CONTEXT_CHARACTERS, Evidence, Excerpt, Subject

_LONGEST = 2**15


class Section(NamedTuple):
    subject: Subject
    line: int = 0
    offset: int = 0
    """Lines and characters of its excerpt that come before it."""


def sections_of(subject: Subject) -> list[Section]:
    short = [excerpt for excerpt in subject if len(excerpt.text) <= _LONGEST]
    long = (excerpt for excerpt in subject if len(excerpt.text) > _LONGEST)
    return [Section(short)] * bool(short) + [it for excerpt in long for it in _cut(excerpt)]


def joined(sections: Sequence[Section], found: Sequence[Evidence]) -> Evidence:
    if len(sections) == 1:
        return found[0]
    pairs = list(zip(sections, found, strict=True))
    section, best = min(pairs, key=lambda pair: pair[1].rank)
    return best.bonferroni(len(found))._replace(
        score=sum(it.score for it in found),
        tokens=sum(it.tokens for it in found),
        min_attainable_p=min(1.0, len(found) * min(it.min_attainable_p for it in found)),
        first_line=section.line + best.first_line,
        last_line=section.line + best.last_line,
        by_token=[
            (one.offset + start, value) for one, it in pairs for start, value in it.by_token or ()
        ]
        or None,
    )


def _cut(whole: Excerpt) -> Iterator[Section]:
    text, line, above = whole.text, 0, whole.above
    size = math.ceil(len(text) / math.ceil(len(text) / _LONGEST))
    cuts = [text.rfind("\n", at - size // 2, at) + 1 or at for at in range(size, len(text), size)]
    for start, stop in itertools.pairwise([0, *cuts, len(text)]):
        own = text[start:stop].removesuffix("\n")
        lines = own.count("\n") + 1
        signature, head = (
            min(max(count - line, 0), lines) for count in (whole.signature_lines, whole.head_lines)
        )
        excerpt = Excerpt(above, own, signature, head, whole.counted[line : line + lines])
        yield Section([excerpt], line, start)
        line += text.count("\n", start, stop)
        above = text[stop - CONTEXT_CHARACTERS : stop]
