"""The search with guessed weights and z-scores, to tell which subjects deserve the full test."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.evidence import Evidence
from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Flags, Ids
from provenance.schemes.tails import normal_tail
from provenance.scoring.interfaces import Conditions
from provenance.scoring.passage import Passage
from provenance.scoring.search import Hypothesis, hypotheses

_USUAL_TOKENS, _MOST_LENIENCY = 100, 1.2
"""A short text needs nearly every token to favour the key, which the screen cannot miss."""
_LEVEL_WITHOUT_SCORER = 0.02
_STRICTNESS = 0.9


class Terms(NamedTuple):
    """What a mark says of some passages' tokens, end to end. A keyed value counts once in each."""

    positions: Ids
    weights: Floats
    merits: Floats
    """Those three are of the tokens that tell. A random key gives mean 0 and variance 1."""
    repeat_ids: Ids
    is_distinct: Flags
    """Those two are of all tokens."""


def screen(
    subjects: Sequence[Sequence[Passage]],
    terms_of: Callable[[list[Passage]], Terms],
    usual_level: float,
    min_attainable_p: Callable[[int], float],
    conditions: Conditions,
) -> Iterator[Evidence]:
    sums = _Sums(subjects, terms_of)
    for subject in subjects:
        searched = hypotheses(subject)
        z_scores, deviations = zip(*(sums.z_score(subject, it) for it in searched), strict=True)
        # Hypotheses overlap, so paying for each in full would dismiss far too much.
        scale = _STRICTNESS / math.sqrt(max(hypothesis.prior for hypothesis in searched))
        adjusted_p = min(
            normal_tail(z_score) / (scale * hypothesis.prior)
            for z_score, hypothesis in zip(z_scores, searched, strict=True)
        )
        tokens = sum(passage.tested for passage in subject)
        yield Evidence(
            normal_tail(z_scores[0]),
            z_scores[0],
            tokens,
            min_attainable_p(sum(map(sums.distinct_values, subject))),
            dismissed=adjusted_p > _level(usual_level, tokens, conditions),
            strength=deviations[0],
        )


def _level(usual_level: float, tokens: int, conditions: Conditions) -> float:
    level = _LEVEL_WITHOUT_SCORER
    if conditions.has_scorer:
        leniency = min((tokens / _USUAL_TOKENS) ** 1.5, _MOST_LENIENCY)
        level = usual_level * leniency / conditions.tries**0.5
    return max(level, conditions.lowest_level)


class _Sums:
    """Weighted merits of all variants' tokens, end to end."""

    def __init__(
        self, subjects: Sequence[Sequence[Passage]], terms_of: Callable[[list[Passage]], Terms]
    ) -> None:
        distinct = dict.fromkeys(itertools.chain.from_iterable(subjects))
        passages = [variant for passage in distinct for variant in passage.variants]
        used, weights, merits, self._repeat_ids, is_distinct = terms_of(passages)
        bounds = list(itertools.accumulate((len(it.tokens) for it in passages), initial=0))
        counts = np.diff(np.flatnonzero(is_distinct).searchsorted(bounds)).tolist()
        self.distinct_values = dict(zip(passages, counts, strict=True)).__getitem__
        self._starts = dict(zip(passages, bounds, strict=False))

        self._terms = np.zeros((bounds[-1] + 1, 2))
        self._terms[used, 0], self._terms[used, 1] = weights * merits, weights**2
        self._totals, self._variances = np.roll(self._terms, 1, axis=0).cumsum(axis=0).T.tolist()

    def z_score(self, subject: Sequence[Passage], hypothesis: Hypothesis) -> tuple[float, float]:
        """And the deviation that the sum was divided by."""
        runs = []
        chosen = zip(subject, hypothesis.variants, hypothesis.extents, strict=True)
        for passage, number, [extent, *_] in chosen:
            variant = passage.variants[number]
            first = self._starts[variant]
            runs.append([first + variant.first_token_of(line) for line in extent[:2]])
        if len(runs) == 1:
            [(start, stop)] = runs
            total = self._totals[stop] - self._totals[start]
            variance = max(self._variances[stop] - self._variances[start], 0)
        else:  # A keyed value that several share counts once.
            rows = np.concatenate(list(itertools.starmap(np.arange, runs)))
            rows = rows[self._terms[rows, 1] > 0]
            once = rows[np.unique(self._repeat_ids[rows], return_index=True)[1]]
            total, variance = self._terms[once].sum(axis=0).tolist()
        deviation = math.sqrt(variance + 1e-6)
        return total / deviation, deviation
