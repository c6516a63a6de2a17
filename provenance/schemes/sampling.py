"""The steps of ordinary sampling, which every scheme builds on."""

import numpy as np

from provenance.schemes.scheme import Floats, Sampling

_COLDEST = 1e-4


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max())
    return np.asarray(weights / weights.sum(), dtype=np.float32)


def temper_and_truncate(logits: Floats, sampling: Sampling) -> Floats:
    """[vocabulary]: temperature, then top-k, then top-p. Dropped tokens get minus infinity."""
    tempered = logits / np.float32(max(sampling.temperature, _COLDEST))
    best = np.argsort(-tempered)[: sampling.top_k or None]
    shares = softmax(tempered[best])
    kept = best[np.cumsum(shares) - shares < sampling.top_p]
    truncated = np.full_like(tempered, -np.inf)
    truncated[kept] = tempered[kept]
    return truncated
