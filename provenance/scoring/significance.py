"""One p-value for a whole search.

The text and the model's output are fixed, and only the key is random. Each row of evidence is
worked out under the real key and under decoy keys. Rows that share keyed values form a part, and
in unmarked text the real key is just one more decoy, separately for each part. So the null
distribution of any statistic is known, whatever the model gets wrong.

The statistic is a mixture of likelihood ratios, one for each guess at which rows are marked.
Its tail is found by importance sampling, with the observed value counted among the samples, which
makes the p-value valid for any number of samples (Harrison 2012, Biometrika 99).
Most texts are far from the tail, and there the real key's rank among the decoys is enough.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Ids
from provenance.schemes.tails import bounded

KEYS = 128
"""The real one and its decoys."""
_ORDINARY_RANK = 12
_TIE = 1e-4
"""So that ties count, whatever the rounding."""
_AIM = 2.7
"""In deviations: where the samples gather, which is a little short of a flag."""
_STEEPEST = 1.2
_UNTILTED_SHARE = 0.15
_FIRST_SAMPLES, _MOST_SAMPLES, _WORTH_MORE = 192, 2048, 0.02
_CELLS_WORTH_DRAWING = 2**18
_CELLS_AT_ONCE = 2**21


@dataclass
class _Tilt:
    """A hypothesis as a distribution over each part's keys."""

    parts: Ids
    odds: Floats
    """[parts, keys]"""
    deviation: float
    slope: float
    log_normaliser: float

    @functools.cached_property
    def cumulative(self) -> np.ndarray:
        """Flat. The shares of part i's keys run from i to i + 1."""
        sums = self.odds.cumsum(axis=1, dtype=np.float64)
        return (sums / sums[:, -1:] + np.arange(len(sums))[:, None]).ravel()


class Significance(NamedTuple):
    p_value: float
    support: list[float]
    """For each hypothesis, the log of its prior times its likelihood ratio."""
    deviation: float
    """Of the likeliest hypothesis's score, over keys."""


def significance(
    scores: Floats, labels: Ids, by_hypothesis: Floats, chances: Sequence[float], seed: int
) -> Significance:
    """`scores` is [rows, keys], with the real key first. Rows of one part have one label.

    `by_hypothesis` is [hypotheses, rows] of weights, and `chances` are in proportion to the priors.
    """
    if not len(scores):
        return Significance(1.0, [0.0] * len(chances), 0.0)
    _, part_of = np.unique(labels, return_inverse=True)
    tilts = [_tilt(scores, part_of, by_row) for by_row in by_hypothesis]
    priors = np.array(chances) / np.sum(chances)
    weights = by_hypothesis * np.array([[tilt.slope] for tilt in tilts], dtype=np.float32)
    offsets = np.log(priors) - [tilt.log_normaliser for tilt in tilts]
    terms = offsets[:, None] + weights @ scores
    by_key = log_sum(terms)
    observed, deviation = by_key[0], tilts[priors.argmax()].deviation
    if (rank := int(np.sum(by_key >= observed - _TIE))) > _ORDINARY_RANK:
        return Significance(rank / len(by_key), terms[:, 0].tolist(), deviation)
    chance = np.random.default_rng(seed)
    row_starts = np.arange(len(scores))[:, None] * scores.shape[1]

    def log_ratios(count: int) -> np.ndarray:
        keys = chance.integers(scores.shape[1], size=(part_of.max() + 1, count))
        shares = [*priors * (1 - _UNTILTED_SHARE), _UNTILTED_SHARE]
        end = 0
        for tilt, drawn in zip(tilts, chance.multinomial(count, shares), strict=False):
            start, end = end, end + drawn
            points = np.arange(len(tilt.parts))[:, None] + chance.random((len(tilt.parts), drawn))
            keys[tilt.parts, start:end] = tilt.cumulative.searchsorted(points) % scores.shape[1]
        return log_sum(offsets[:, None] + weights @ scores.take(row_starts + keys[part_of]))

    def tail(samples: int) -> float:
        pieces = np.array_split(np.arange(samples), -(-samples * len(scores) // _CELLS_AT_ONCE))
        drawn = np.concatenate([[observed], *(log_ratios(len(p)) for p in pieces if len(p))])
        reached = drawn[drawn >= observed - _TIE]
        density = np.logaddexp(reached + math.log(1 - _UNTILTED_SHARE), math.log(_UNTILTED_SHARE))
        return float(np.exp(-density).sum() / len(drawn))

    p_value = tail(_FIRST_SAMPLES)
    more = min(_CELLS_WORTH_DRAWING // len(scores), _MOST_SAMPLES)
    if p_value <= _WORTH_MORE and more > _FIRST_SAMPLES:
        p_value = tail(more)
    return Significance(bounded(p_value), terms[:, 0].tolist(), deviation)


def log_sum(logs: np.ndarray) -> np.ndarray:
    peaks = logs.max(axis=0)
    return np.log(np.exp(logs - peaks).sum(axis=0)) + peaks


def _tilt(scores: Floats, part_of: Ids, weights: Floats) -> _Tilt:
    rows = np.flatnonzero(weights)
    rows = rows[part_of[rows].argsort(kind="stable")]
    parts, sums = part_of[rows], scores[rows] * weights[rows, None]
    if (is_repeat := parts[1:] == parts[:-1]).any():
        starts = np.concatenate([[True], ~is_repeat]).nonzero()[0]
        parts, sums = parts[starts], np.add.reduceat(sums, starts)
    keys = scores.shape[1]
    sums_of_rows = sums.sum(axis=1)
    variance = float(np.vdot(sums, sums) - sums_of_rows @ sums_of_rows / keys) / keys
    deviation = math.sqrt(max(variance, 0))
    slope = _AIM / max(deviation, _AIM / _STEEPEST)
    peaks = sums.max(axis=1)
    odds = np.exp(slope * (sums - peaks[:, None]))
    logs = np.log(odds.sum(axis=1) / keys) + slope * peaks
    return _Tilt(parts, odds, deviation, slope, float(logs.sum(dtype=np.float64)))
