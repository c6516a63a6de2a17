"""A p-value from the key's rank among decoys, and beyond them from a likelihood ratio.

Decoys are drawn until a few beat the key (Besag and Clifford 1991, Biometrika 78). If none does,
Markov's inequality takes over: a ratio with mean 1 reaches r with a chance of at most 1 / r.
"""

import math
from collections.abc import Callable

import numpy as np

from provenance.schemes.tails import bounded

MOST_DECOYS = 2047
_ENOUGH_BETTER, _FIRST_DECOYS = 5, 16
_TIE = 1e-3
_SURE = 1e-4
"""A ratio that shows this needs no decoys. All larger p-values pay for that shortcut."""


def ranked_p_value(
    log_ratio: float,
    score: float,
    decoy_scores: Callable[[int], np.ndarray],
    at_once: int,
    most: int = MOST_DECOYS,
) -> float:
    """In unmarked text, the ratio has mean 1, and the score is exchangeable with the decoys'."""
    bound = bounded(math.exp(-max(log_ratio, 0)))
    if bound <= _SURE:
        return bound
    is_better = np.zeros(0, dtype=np.bool_)
    while len(is_better) < most:
        count = min(max(len(is_better), _FIRST_DECOYS), at_once, most - len(is_better))
        is_better = np.append(is_better, decoy_scores(count) >= score - _TIE)
        if len(better := np.flatnonzero(is_better)) >= _ENOUGH_BETTER:
            return bounded(_ENOUGH_BETTER / float(better[_ENOUGH_BETTER - 1] + 1) + _SURE)
    by_rank = (int(is_better.sum()) + 1) / (most + 1)
    return (by_rank if is_better.any() else min(by_rank, bound)) + _SURE
