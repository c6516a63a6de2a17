"""How much of some code is marked, from all of its z-scores. docs/method.md gives the model.

Each unit is marked or not. What a mark adds to a z-score is known only roughly beforehand, so that
and the key's own luck are fitted to the whole run, and a share is averaged over the fits.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.findings import Share

Doubles = NDArray[np.float64]

SURELY_KEPT = 2.3
"""The screen dismisses few units whose z-score is higher than this."""
_KEPT_SHARE = 0.9
_FAINTEST = 0.3
_GAINS = np.geomspace(0.04, 2.5, 24)
_USUAL_GAINS = {True: (0.4, 0.6), False: (0.4, 0.9)}
"""With a scorer and without: the median, and the deviation of the log."""
_USUAL_STRENGTH, _GROWTH = 5, 0.8
"""What a mark adds to a z-score grows as this power of the unit's strength."""
_STRENGTH_IN_SIZE = 0.2
_MISSED, _MISSED_DEVIATION = 0.3, 0.5
"""Lines by which the interval moves up, for each line in doubt."""
_SPREADS = (0.2, 0.45)
_LUCKS, _LUCK_DEVIATION = np.linspace(-0.36, 0.36, 7), 0.12
_SLOPES, _SLOPE_PRIOR = (-1.0, 0.0, 1.0, 2.2), (0.1, 0.45, 0.3, 0.15)
_ODD_MARKS, _ODD_IDIOMS = 0.03, 0.005
"""Of marked and of unmarked units, those that score far from what is expected."""
_RATES = np.sin(np.linspace(0, np.pi / 2, 27)) ** 2
_RATE_PRIOR = np.array([0.2, *[0.76 / 25] * 25, 0.04])
_FITTED_UNITS, _FITS, _DRAWS, _AT_ONCE = 1000, 32, 2000, 512


class Observation(NamedTuple):
    lines: int
    marked_lines: int
    """If it is marked at all."""
    tokens: int
    strength: float
    z_score: float
    is_screened: bool
    """Only a high z-score was sure to be worked out."""


class _Fit(NamedTuple):
    """Each is [fits, 1]."""

    gain: Doubles
    spread: Doubles
    luck: Doubles
    slope: Doubles
    """Of the log odds of a mark, against the log of the length."""


class ShareModel:
    def __init__(self, observations: Sequence[Observation], has_scorer: bool) -> None:
        """They must be in an order that the key had no part in."""
        self._table = np.array(observations, dtype=np.float64).reshape(-1, 6)
        lines, _, tokens, strengths, _, _ = self._table.T
        sizes = np.log1p(tokens) + _STRENGTH_IN_SIZE * np.log((1 + strengths**2) / (1 + tokens))
        self._sizes = (sizes - sizes @ lines / max(lines.sum(), 1)).clip(-2, 2)
        self._is_telling = strengths > _FAINTEST

        grid = np.array(list(itertools.product(_GAINS, _SPREADS, _LUCKS, _SLOPES)))
        median, deviation = _USUAL_GAINS[has_scorer]
        distances = np.hypot(np.log(grid[:, 0] / median) / deviation, grid[:, 2] / _LUCK_DEVIATION)
        logs = np.log(np.resize(_SLOPE_PRIOR, len(grid))) - distances**2 / 2
        grid, logs = grid[logs > logs.max() - 9], logs[logs > logs.max() - 9]
        rows = np.flatnonzero(self._is_telling)[:_FITTED_UNITS]
        parts = np.array_split(grid, len(grid) // _FITS)
        by_rate = np.concatenate([self._sums(_Fit(*it.T[..., None]), rows, 1)[0] for it in parts])
        logs += np.logaddexp.reduce(by_rate + np.log(_RATE_PRIOR), axis=1)
        totals = np.exp(logs - logs.max()).cumsum()
        chosen = totals.searchsorted((np.arange(_FITS) + 0.5) / _FITS * totals[-1])
        self._fits = _Fit(*grid[chosen].T[..., None])

    def share(self, chosen: Sequence[int]) -> Share:
        """Of these observations."""
        rows = np.array(chosen, dtype=np.int64)
        lines = int(self._table[rows, 0].sum())
        if not (lines and self._is_telling[rows].any()):
            return Share(lines, None, 0.0, 1.0)
        logs, means, variances, doubts = self._sums(self._fits, rows, 4)
        chances = np.exp(logs - logs.max(axis=1, keepdims=True)) * _RATE_PRIOR
        totals = (chances / chances.sum(axis=1, keepdims=True)).cumsum()
        cells = totals.searchsorted((np.arange(_DRAWS) + 0.5) / _DRAWS * totals[-1])
        noise = np.random.default_rng(0).standard_normal((2, _DRAWS))
        draws = means.take(cells) + noise[0] * np.sqrt(variances.take(cells))
        # Real marks vary more than the model's, and the faintest pass for people's code.
        wider = draws + doubts.take(cells) * (_MISSED + _MISSED_DEVIATION * noise[1])
        middle = float(np.median(draws / lines).clip(0, 1))
        low, high = np.quantile((wider / lines).clip(0, 1), [0.05, 0.95]).tolist()
        low = min(low, middle)
        return Share(
            lines, round(middle, 3), math.floor(200 * low) / 200, math.ceil(200 * high) / 200
        )

    def _sums(self, fits: _Fit, rows: NDArray[np.int64], count: int) -> Doubles:
        """[count, fits, rates]: the log likelihood, then marked lines' mean, variance and doubt."""
        sums = np.zeros((count, len(fits.gain), len(_RATES)))
        rates = _RATES.astype(np.float32)[:, None]
        for some in np.array_split(rows, len(rows) // _AT_ONCE + 1):
            tilts = np.exp(fits.slope * self._sizes[some]).astype(np.float32)[:, None]
            if_marked, if_not = self._likelihoods(fits, some)
            ratios = (if_marked / if_not).clip(1e-12, 1e12).astype(np.float32)
            marked = rates * (tilts * ratios[:, None])
            sums[0] += np.log((marked + (1 - rates)) / (rates * tilts + (1 - rates))).sum(axis=2)
            sums[0] += np.log(if_not).sum(axis=1, keepdims=True)
            if count > 1:
                chances, lines = marked / (marked + (1 - rates)), self._table[some, 1]
                doubts = chances * (1 - chances)
                sums[1:] += chances @ lines, doubts @ lines**2, doubts @ lines
        return sums

    def _likelihoods(self, fits: _Fit, rows: NDArray[np.int64]) -> Doubles:
        """[2, fits, rows]: of each observation if its unit is marked, and if it is not."""
        _, _, _, strengths, z_scores, is_screened = self._table[rows].T
        lifts = fits.gain * _USUAL_STRENGTH * (strengths / _USUAL_STRENGTH) ** _GROWTH
        above = z_scores.clip(max=12) - fits.luck
        deviations, bar = np.hypot(1, fits.spread * lifts), SURELY_KEPT - fits.luck
        seen = (
            _density(above - lifts, deviations, _ODD_MARKS, 1 + lifts),
            _density(above, 1, _ODD_IDIOMS, 2),
        )
        tails = np.broadcast_arrays(_tail((bar - lifts) / deviations), _tail(bar))
        is_unseen = (is_screened > 0) & (z_scores < SURELY_KEPT)
        found = np.where(is_unseen, 1 - _KEPT_SHARE * np.array(tails), seen)
        return np.where(self._is_telling[rows], found, 1)


def _density(
    values: Doubles, usual: Doubles | int, odd_share: float, wide: Doubles | int
) -> Doubles:
    """Up to a constant: the normal's with the usual deviation, and a little of a wider one."""
    one, other = (np.exp(-((values / it) ** 2) / 2) / it for it in (usual, wide))
    return (1 - odd_share) * one + odd_share * other


def _tail(z_scores: Doubles) -> Doubles:
    """The normal's, to within 0.0003."""
    return (1 - np.tanh(0.7979 * z_scores + 0.0357 * z_scores**3)) / 2
