"""Subjects as tokens, a piece at a time. The next piece is tokenised while one is scored."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokenizers import Tokenizer

from provenance.evidence import Subject
from provenance.flow import ahead, chunks
from provenance.scoring.passage import FEWEST_TOKENS, Passage, spelled_passages, with_context


class Piece(NamedTuple):
    spelled: list[list[Passage]]
    """Each distinct excerpt's spellings."""
    members: dict[int, list[int]]
    """By a subject's index, its places in `spelled` that are long enough to test."""
    too_short: dict[int, int]
    """The tokens of each subject that has none."""
    for_scorer: dict[int, Passage]
    """Those places, with their context."""


def pieces(
    subjects: Sequence[Subject], tokenizer: Tokenizer, size: int, context: int | None = None
) -> Iterator[Piece]:
    """`size` is in bytes. `context` is in tokens, if a scorer is to read them."""
    cut = chunks(enumerate(subjects), lambda pair: _bytes(pair[1]), size)
    return ahead(_piece(dict(some), tokenizer, context) for some in cut)


def _bytes(subject: Subject) -> int:
    return sum(len(excerpt.text.encode(errors="replace")) for excerpt in subject)


def _piece(subjects: dict[int, Subject], tokenizer: Tokenizer, context: int | None) -> Piece:
    excerpts = list(dict.fromkeys(excerpt for subject in subjects.values() for excerpt in subject))
    piece = Piece(spelled_passages(excerpts, tokenizer), {}, {}, {})
    places = {excerpt: place for place, excerpt in enumerate(excerpts)}
    tested = [spellings[0].tested for spellings in piece.spelled]
    for index, subject in subjects.items():
        own = list(dict.fromkeys(places[excerpt] for excerpt in subject))
        if long_enough := [place for place in own if tested[place] >= FEWEST_TOKENS]:
            piece.members[index] = long_enough
        else:
            piece.too_short[index] = tested[own[0]]
    if context is not None:
        needed = [place for place, tokens in enumerate(tested) if tokens >= FEWEST_TOKENS]
        passages = with_context([piece.spelled[place][0] for place in needed], tokenizer, context)
        piece.for_scorer.update(zip(needed, passages, strict=True))
    return piece
