"""The steps of ordinary sampling, which every scheme builds on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_COLDEST = 1e-4


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.7
    top_k: int = 50
    top_p: float = 0.95


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum(), dtype=np.float32)


def temper_and_truncate(logits: Floats, sampling: Sampling) -> Floats:
    """[vocabulary]: temperature, then top-k, then top-p. Dropped tokens get minus infinity."""
    tempered = logits / np.float32(max(sampling.temperature, _COLDEST))
    count = min(sampling.top_k or len(logits), len(logits))
    best = np.argpartition(-tempered, count - 1)[:count]
    best = best[np.argsort(-tempered[best])]
    shares = softmax(tempered[best])
    kept = best[np.cumsum(shares) - shares < sampling.top_p]
    truncated = np.full_like(tempered, -np.inf)
    truncated[kept] = tempered[kept]
    return truncated


def survivors(logits: Floats, sampling: Sampling) -> tuple[NDArray[np.int64], Floats]:
    """The ids that an unmarked sampler could draw, and their probabilities."""
    shares = softmax(temper_and_truncate(logits, sampling))
    return np.flatnonzero(shares), shares[shares > 0]


def as_logits(ids: NDArray[np.int64], shares: Floats | float, size: int) -> Floats:
    """[size], in which all other ids are ruled out."""
    logits = np.full(size, -np.inf, dtype=np.float32)
    with np.errstate(divide="ignore"):
        logits[ids] = np.log(shares)
    return logits
