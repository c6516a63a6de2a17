"""A rough look at many subjects at once, to tell which deserve the full test."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.evidence import Spelling
from provenance.schemes.hashes import row_labels
from provenance.schemes.scheme import Scheme
from provenance.scoring.guesses import guessed_weights
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.rows import earlier_uses, standard_merits, telling
from provenance.scoring.vocabulary import Vocabulary

_BLOCK = 48
"""Tokens. Each two blocks in a row are a window."""


class Glance(NamedTuple):
    z_score: float
    """Of the whole text as it is."""
    promise: float
    """The least p-value over the search, each divided by its prior. Lower is more promising."""
    distinct_values: int


def normal_tail(z_score: float) -> float:
    return math.erfc(z_score / math.sqrt(2)) / 2


def glances(
    scheme: Scheme,
    spelled: Sequence[Sequence[Passage]],
    subjects: Sequence[Sequence[int]],
    vocabulary: Vocabulary,
) -> Iterator[Glance]:
    """`spelled` holds each excerpt's spellings, and a subject is a list of indices into it."""
    sums = _Sums(scheme, [passage for spellings in spelled for passage in spellings], vocabulary)
    firsts = list(itertools.accumulate(map(len, spelled), initial=0))
    for members in subjects:
        numbered = [list(enumerate(spelled[member], firsts[member])) for member in members]
        tests = list(sums.alone(numbered[0]) if len(members) == 1 else sums.pooled(numbered))
        promise = min(normal_tail(z_score) / prior for z_score, prior in tests)
        yield Glance(tests[0][0], promise, sum(sums.distinct[firsts[member]] for member in members))


class _Sums:
    """Weighted merits of all passages' tokens, end to end. A keyed value counts once in each."""

    def __init__(self, scheme: Scheme, passages: list[Passage], vocabulary: Vocabulary) -> None:
        tokens, contexts, owners, self._starts = Positions.of(passages, scheme.width)
        seeds = scheme.independence_groups(contexts, tokens)
        repeat_ids = scheme.repeat_ids(contexts, tokens, seeds)
        counts = earlier_uses(*(row_labels(owners, labels) for labels in repeat_ids)) == 0
        weights = np.concatenate([passage.weights for passage in passages]) * counts
        self.distinct: list[int] = np.bincount(
            owners[weights > 0], minlength=len(passages)
        ).tolist()

        weights *= guessed_weights(tokens, owners, vocabulary)
        used = telling(seeds, weights)
        self._identities, self._terms = repeat_ids[0], np.zeros((len(tokens) + 1, 2))
        self._terms[used, 0] = weights[used] * standard_merits(scheme, contexts[used], tokens[used])
        self._terms[used, 1] = weights[used] ** 2
        self._totals, self._variances = np.roll(self._terms, 1, axis=0).cumsum(axis=0).T.tolist()

    def alone(self, spellings: list[tuple[int, Passage]]) -> Iterator[tuple[float, float]]:
        """Pairs of z-score and prior."""
        for number, passage in spellings:
            heads = {self._starts[number], self._body_start(number, passage)}
            for head in sorted(heads):
                z_score = self._z_score(head, self._starts[number + 1])
                yield z_score, passage.chance / math.sqrt(len(heads))
        start, stop = self._starts[spellings[0][0] : spellings[0][0] + 2]
        blocks = range(start, stop - _BLOCK, _BLOCK) if stop - start > 4 * _BLOCK else range(0)
        for first in blocks:
            yield self._z_score(first, min(first + 2 * _BLOCK, stop)), 0.5 / len(blocks)

    def pooled(self, members: list[list[tuple[int, Passage]]]) -> Iterator[tuple[float, float]]:
        for spelling in Spelling:
            chosen = [
                max(ways, key=lambda pair: pair[1].chance * (pair[1].way.spelling == spelling))
                for ways in members
            ]
            prior = sum(one.chance for _, one in chosen if one.way.spelling == spelling)
            wholes = tuple(self._starts[number] for number, _ in chosen)
            heads = sorted({wholes, tuple(itertools.starmap(self._body_start, chosen))})
            for starts in heads if prior else ():
                stops = (self._starts[number + 1] for number, _ in chosen)
                rows = np.concatenate(list(map(np.arange, starts, stops)))
                rows = rows[self._terms[rows, 1] > 0]
                once = rows[np.unique(self._identities[rows], return_index=True)[1]]
                total, variance = self._terms[once].sum(axis=0).tolist()
                yield (
                    total / math.sqrt(variance + 1e-6),
                    prior / len(chosen) / math.sqrt(len(heads)),
                )

    def _body_start(self, number: int, passage: Passage) -> int:
        """After the docstring, if there is one."""
        excerpt = passage.excerpt
        head = excerpt.head_lines if excerpt.head_lines > excerpt.signature_lines else 0
        return self._starts[number] + (head and passage.first_token_of(head))

    def _z_score(self, start: int, stop: int) -> float:
        variance = max(self._variances[stop] - self._variances[start], 0)
        return (self._totals[stop] - self._totals[start]) / math.sqrt(variance + 1e-6)
