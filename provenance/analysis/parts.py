"""The tests that one subject needs. Usually there is one, and otherwise its p-value pays for each.

A very long excerpt is cut up, to bound memory. And the scorer foresees whatever it has just read,
which then gets no weight. That is right if the assistant copied from above, and hides the mark if
the copy came later. So a text that repeats what is above it is also tested without that.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from provenance.analysis.reader import Result
from provenance.evidence import CONTEXT_CHARACTERS, Excerpt, Subject

_LONGEST = 2**15
_WORD = re.compile(r"\w+|\S")
_RUN_OF_WORDS, _CHARACTERS_A_TOKEN = 4, 5
_MUCH_REPEATED = 0.3
_SHARE_WITHOUT_CONTEXT = 0.25
"""Of the false alarms."""


class Part(NamedTuple):
    subject: Subject
    section: int = 0
    """Equal for parts that test the same text."""
    line: int = 0
    offset: int = 0
    """Lines and characters of its excerpt that come before it."""
    price: float = 1
    """What its p-value is multiplied by."""


def parts_of(subject: Subject, context_tokens: int) -> list[Part]:
    """`context_tokens` is how much of the text above a scorer will read."""
    short = [excerpt for excerpt in subject if len(excerpt.text) <= _LONGEST]
    long = (excerpt for excerpt in subject if len(excerpt.text) > _LONGEST)
    sections = [Part(short)] * bool(short) + [part for excerpt in long for part in _cut(excerpt)]
    return [
        section._replace(subject=tested, section=number, price=len(sections) / share)
        for number, section in enumerate(sections)
        for tested, share in _contexts(section.subject, context_tokens * _CHARACTERS_A_TOKEN)
    ]


def joined(results: Sequence[tuple[Part, Result]]) -> Result:
    """One watermark's results, for each part and random stream."""
    paid = [
        (part, it._replace(evidence=it.evidence.bonferroni(part.price))) for part, it in results
    ]
    paid.sort(key=lambda pair: (pair[1].evidence.rank, pair[0].price, pair[0].section))
    by_section = {part.section: (part, result) for part, result in reversed(paid)}
    sections, (part, (best, _)) = [by_section[it] for it in sorted(by_section)], paid[0]
    evidence = best._replace(
        score=sum(result.evidence.score for _, result in sections),
        tokens=sum(result.evidence.tokens for _, result in sections),
        min_attainable_p=min(
            1.0, *(one.price * result.evidence.min_attainable_p for one, result in paid)
        ),
        first_line=part.line + best.first_line,
        last_line=part.line + best.last_line,
    )
    by_token = (
        token._replace(start=one.offset + token.start)
        for one, result in sections
        for token in result.by_token
    )
    return Result(evidence, by_token)


def _cut(whole: Excerpt) -> Iterator[Part]:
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
        yield Part([excerpt], line=line, offset=start)
        line += text.count("\n", start, stop)
        above = text[stop - CONTEXT_CHARACTERS : stop]


def _contexts(subject: Subject, characters: int) -> list[tuple[Subject, float]]:
    """Each way to give it to the scorer, with its share of the false alarms."""
    repeating = {it for it in subject if characters and _repeats(it.text, it.above[-characters:])}
    affected, total = (sum(len(it.text) for it in some) for some in (repeating, subject))
    if affected <= _MUCH_REPEATED * total:
        return [(subject, 1)]
    bare = [it._replace(above=f"\n{it.indentation}") if it in repeating else it for it in subject]
    return [(subject, 1 - _SHARE_WITHOUT_CONTEXT), (bare, _SHARE_WITHOUT_CONTEXT)]


def _repeats(text: str, above: str) -> bool:
    own = _runs(text)
    return len(own & _runs(above)) > _MUCH_REPEATED * len(own)


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text)
    return set(zip(*(words[start:] for start in range(_RUN_OF_WORDS)), strict=False))
