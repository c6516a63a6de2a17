"""What the assistant may have written of a subject, and in which variant. It ignores the key.

The screen and the full test both go through these hypotheses.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.evidence import Spelling
from provenance.scoring.passage import Passage

_SHORTEST_WINDOW = 5
_MOST_WINDOWS = 64
_ODDS_PER_NAT = 0.35
_LONGEST_ODDS = 2.3


class Extent(NamedTuple):
    start: int
    stop: int
    """Lines, counted from 0."""
    chance: float = 1


class Hypothesis(NamedTuple):
    """For each passage of the subject, one variant and the lines that are marked."""

    prior: float
    variants: Sequence[int]
    """Places in each passage's `variants`."""
    extents: Sequence[Sequence[Extent]]
    """In a pool, a token weighs as the summed chances of the extents that hold it."""
    spelling: Spelling


def hypotheses(subject: Sequence[Passage]) -> list[Hypothesis]:
    """The first is about all of the text as it is."""
    return list(_alone(subject[0]) if len(subject) == 1 else _pooled(subject))


def _alone(passage: Passage) -> Iterator[Hypothesis]:
    endings = _endings(passage)
    for number, it in enumerate(passage.variants):
        for start, stop, chance in endings if number else endings + _windows(passage):
            extents = [[Extent(start, stop)]]
            yield Hypothesis(chance * it.chance, [number], extents, it.variant.spelling)


def _pooled(passages: Sequence[Passage]) -> Iterator[Hypothesis]:
    """In each spelling: every line by its chance of being marked, or else only the bodies."""
    endings = list(map(_endings, passages))
    bodies = [[extents[-1]._replace(chance=1)] for extents in endings]
    for spelling in Spelling:
        chances = [
            [it.chance * (it.variant.spelling == spelling) for it in passage.variants]
            for passage in passages
        ]
        if prior := sum(map(max, chances)) / len(passages):
            variants = [own.index(max(own)) for own in chances]
            options = [endings] if bodies == endings else [endings, bodies]
            yield from (Hypothesis(prior / len(options), variants, it, spelling) for it in options)


def _endings(passage: Passage) -> list[Extent]:
    """All of it, or what follows the docstring: likelier if that reads like a person's."""
    excerpt, lines = passage.excerpt, passage.lines
    if not excerpt.signature_lines < excerpt.head_lines < lines:
        return [Extent(0, lines)]
    whole = 0.5
    if passage.prediction:
        # How much more the docstring surprises the scorer than its own samples would.
        rows = slice(*map(passage.first_token_of, (excerpt.signature_lines, excerpt.head_lines)))
        docstring = passage.prediction.rows(rows)
        logs = np.maximum(docstring.log_probabilities, -8)
        excess = float(((docstring.probabilities(1) * logs).sum(axis=1) - logs[:, 0]).sum())
        whole = 1 / (1 + math.exp(np.clip(_ODDS_PER_NAT * excess, -_LONGEST_ODDS, _LONGEST_ODDS)))
    return [Extent(0, lines, whole), Extent(excerpt.head_lines, lines, 1 - whole)]


def _windows(passage: Passage) -> list[Extent]:
    """Runs of lines in a long function. Their chances are against 1 for all the endings."""
    first, lines = passage.excerpt.signature_lines, passage.lines
    scales: list[list[tuple[int, int]]] = []
    length = _SHORTEST_WINDOW
    while 2 * length <= lines - first:
        room = lines - first - length
        steps = math.ceil(3 * room / length)
        starts = (round(step * (room / steps) + first) for step in range(steps + 1))
        scales.append([(start, start + length) for start in starts])
        length *= 2
    while sum(map(len, scales)) > _MOST_WINDOWS:
        del scales[0]
    total = min((lines - max(first, passage.excerpt.head_lines)) / 50, 1) ** 2
    return [
        Extent(*run, total / len(scales) / len(runs)) for runs in scales for run in runs if total
    ]
