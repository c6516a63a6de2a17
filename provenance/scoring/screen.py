"""The search with guessed weights and z-scores, to tell which subjects deserve the full test."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from provenance.evidence import Evidence
from provenance.schemes.hashes import row_labels
from provenance.schemes.scheme import Scheme
from provenance.schemes.tails import normal_tail
from provenance.scoring.interfaces import Conditions
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.rows import standard_merits, telling
from provenance.scoring.search import Hypothesis, hypotheses
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weights import earlier_uses, guessed_weights

_USUAL_TOKENS, _MOST_LENIENCY = 100, 1.2
"""A short text needs nearly every token to favour the key, which the screen cannot miss."""
_LEVEL_WITHOUT_SCORER = 0.02
_STRICTNESS = 0.9


def screen(
    scheme: Scheme,
    subjects: Sequence[Sequence[Passage]],
    vocabulary: Vocabulary,
    conditions: Conditions,
) -> Iterator[Evidence]:
    sums = _Sums(scheme, subjects, vocabulary)
    for subject in subjects:
        searched = hypotheses(subject)
        z_scores = [sums.z_score(subject, hypothesis) for hypothesis in searched]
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
            scheme.min_attainable_p(sum(map(sums.distinct_values, subject))),
            dismissed=adjusted_p > _level(scheme, tokens, conditions),
        )


def _level(scheme: Scheme, tokens: int, conditions: Conditions) -> float:
    level = _LEVEL_WITHOUT_SCORER
    if conditions.has_scorer:
        leniency = min((tokens / _USUAL_TOKENS) ** 1.5, _MOST_LENIENCY)
        level = scheme.screen_level * leniency / conditions.tries**0.5
    return max(level, conditions.lowest_level)


class _Sums:
    """Weighted merits of all variants' tokens, end to end. A keyed value counts once in each."""

    def __init__(
        self, scheme: Scheme, subjects: Sequence[Sequence[Passage]], vocabulary: Vocabulary
    ) -> None:
        distinct = dict.fromkeys(itertools.chain.from_iterable(subjects))
        passages = [variant for passage in distinct for variant in passage.variants]
        tokens, contexts, owners, bounds = Positions.of(passages, scheme.width)
        groups = scheme.independence_groups(contexts, tokens)
        repeat_ids = scheme.repeat_ids(contexts, tokens, groups)
        is_first = earlier_uses(*(row_labels(owners, labels) for labels in repeat_ids)) == 0
        weights = np.concatenate([passage.weights for passage in passages]) * is_first
        counts = np.bincount(owners[weights > 0], minlength=len(passages)).tolist()
        self.distinct_values = dict(zip(passages, counts, strict=True)).__getitem__
        self._starts = dict(zip(passages, bounds, strict=False))

        weights *= guessed_weights(tokens, owners, vocabulary)
        used = telling(groups, weights)
        self._repeat_ids, self._terms = repeat_ids[0], np.zeros((len(tokens) + 1, 2))
        self._terms[used, 0] = weights[used] * standard_merits(scheme, contexts[used], tokens[used])
        self._terms[used, 1] = weights[used] ** 2
        self._totals, self._variances = np.roll(self._terms, 1, axis=0).cumsum(axis=0).T.tolist()

    def z_score(self, subject: Sequence[Passage], hypothesis: Hypothesis) -> float:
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
        return total / math.sqrt(variance + 1e-6)
