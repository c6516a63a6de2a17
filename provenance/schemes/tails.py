"""Exact upper tails, so that a p-value leans on no normal or saddlepoint approximation."""

import math

import numpy as np
from numpy.typing import NDArray

_SMALLEST_P = 1e-300
_STEPS_PER_DEVIATION = 6
_MOST_FINE_ROWS = 2000
_NEGLIGIBLE_MASS = 1e-60
_LONGEST_UNTRIMMED = 2048


def binomial_tail(successes: int, trials: int, chance: float) -> float:
    """The chance of at least this many successes."""
    counts = np.arange(1, trials + 1)
    log_ratios = np.log((trials - counts + 1) / counts * chance / (1 - chance))
    log_masses = trials * math.log1p(-chance) + np.concatenate(([0.0], np.cumsum(log_ratios)))
    return _bounded(float(np.exp(log_masses[successes:]).sum()))


def binomial_z(successes: int, trials: int, chance: float) -> float:
    return (successes - trials * chance) / math.sqrt(max(trials, 1) * chance * (1 - chance))


def gamma_tails(total: float, terms: int) -> tuple[float, float]:
    """The chances that this many standard exponentials sum to at most, and at least, the total."""
    if not terms or total <= 0:
        return 1.0, 1.0
    counts = np.arange(1, int(2 * max(total, terms)) + 100)
    poisson = np.exp(np.concatenate(([0.0], np.cumsum(np.log(total / counts)))) - total)
    return _bounded(float(poisson[terms:].sum())), _bounded(float(poisson[:terms].sum()))


def permutation_tail(scores: NDArray[np.float32]) -> float:
    """The chance that random picks, one from each row, sum to the first column's sum or more.

    This is a true p-value whenever rows are independent and each row's entries are
    exchangeable. Scores are rounded to a grid that treats all columns alike, and the
    rounded sum's distribution is worked out by convolution.
    """
    deviation = math.sqrt(scores.var(axis=1).mean()) if scores.size else 0.0
    if deviation == 0:
        return 1.0
    steps = _STEPS_PER_DEVIATION if len(scores) <= _MOST_FINE_ROWS else _STEPS_PER_DEVIATION / 4
    step = 2.0 ** round(math.log2(deviation / steps))
    cells = np.rint(scores / step).astype(np.int64)
    cells -= cells.min(axis=1, keepdims=True)

    masses = np.ones(1)
    observed = int(cells[:, 0].sum())
    trimmed = 0.0
    for row in cells[cells.any(axis=1)]:
        masses = np.convolve(masses, np.bincount(row) / row.size)
        if masses.size > _LONGEST_UNTRIMMED:
            # Keeps long functions fast. What is cut off counts towards the tail.
            kept = np.flatnonzero(masses > _NEGLIGIBLE_MASS)
            trimmed += masses[: kept[0]].sum() + masses[kept[-1] + 1 :].sum()
            masses = masses[kept[0] : kept[-1] + 1]
            observed -= int(kept[0])
    return _bounded(float(masses[max(observed, 0) :].sum() + trimmed))


def _bounded(p_value: float) -> float:
    return min(1.0, max(p_value, _SMALLEST_P))
