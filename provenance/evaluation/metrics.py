"""Rates from scores. Classes weigh the same in F1, as in the paper, whatever their sizes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float64]

_RESAMPLES = 400
_Z_95 = 1.96


class Rate(NamedTuple):
    """With its 95% interval."""

    value: float
    low: float
    high: float


def share(hits: int, count: int) -> Rate:
    """Wilson's interval."""
    middle = (hits + _Z_95**2 / 2) / (count + _Z_95**2)
    spread = _Z_95 * math.sqrt(hits * (count - hits) / count + _Z_95**2 / 4) / (count + _Z_95**2)
    return Rate(hits / count, max(middle - spread, 0), min(middle + spread, 1))


def share_of(flags: Sequence[bool] | NDArray[np.bool_]) -> Rate:
    return share(int(np.sum(flags)), len(flags))


def threshold_at(negatives: Scores, false_alarms: float) -> float:
    """At most that share of the negatives score higher."""
    return float(np.sort(negatives)[-1 - math.floor(false_alarms * len(negatives) + 1e-9)])


def detection_at(positives: Scores, negatives: Scores, false_alarms: float) -> Rate:
    """The interval is a bootstrap's, to cover the threshold's error too, and at least Wilson's."""
    rate, chance = (
        share_of(positives > threshold_at(negatives, false_alarms)),
        np.random.default_rng(0),
    )
    resampled = [
        np.mean(chance.choice(positives, len(positives)) > threshold)
        for _ in range(_RESAMPLES)
        for threshold in [threshold_at(chance.choice(negatives, len(negatives)), false_alarms)]
    ]
    low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
    return Rate(rate.value, min(low, rate.low), max(high, rate.high))


def f1_at(positives: Scores, negatives: Scores, false_alarms: float) -> float:
    threshold = threshold_at(negatives, false_alarms)
    found, false = np.mean(positives > threshold), np.mean(negatives > threshold)
    return float(2 * found / (1 + found + false))


def best_f1(positives: Scores, negatives: Scores) -> float:
    false, found = roc(positives, negatives)
    return float((2 * found / (1 + found + false)).max())


def roc(positives: Scores, negatives: Scores) -> tuple[Scores, Scores]:
    """False and true positive rates, rising."""
    thresholds = np.unique(np.concatenate([positives, negatives, [np.inf]]))[::-1]
    false, found = (
        1 - np.sort(it).searchsorted(thresholds) / len(it) for it in (negatives, positives)
    )
    return false, found
