"""Schemes that pick the largest noisy logit: Gumbel-max (Aaronson 2022) and Permute-and-Flip."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import beside, floats, library
from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import ContextScheme, Parameters, PlainTest, Prediction
from provenance.schemes.streams import Ids
from provenance.schemes.tails import gamma_tails
from provenance.schemes.uniforms import Uniforms, even_uniforms

Doubles = NDArray[np.float64]

_MILDEST_CHANCE = 0.1


class GumbelScheme(ContextScheme):
    """A keyed value is the noise under each of the keys, of which the sampler uses one."""

    def __init__(self, uniforms: Uniforms, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._uniforms = uniforms
        alpha = self.preset.alpha
        self._key_shares = np.array([1] if alpha is None else [1 - alpha, alpha], dtype=np.float32)

    @staticmethod
    def noise(uniforms: Doubles) -> Doubles:
        xp = library(uniforms)
        return -xp.log(-xp.log(uniforms))

    @staticmethod
    def chance_of_more(noise: Doubles) -> Doubles:
        return -np.expm1(-np.exp(-noise))

    def independence_groups(self, contexts: Ids, tokens: Ids) -> Ids:
        return row_labels(*np.atleast_2d(self._uniforms.repeat_ids(contexts).T))

    def keyed_values(self, contexts: Ids, ids: Ids) -> Floats:
        uniforms = self._uniforms.values(contexts, ids).reshape(*ids.shape, len(self._key_shares))
        return floats(self.noise(uniforms))

    def random_values(self) -> Floats:
        return _random_noise(self.noise, len(self._key_shares))

    def likelihoods(self, prediction: Prediction, values: NDArray[Any]) -> Floats:
        xp = library(values)
        logits = xp.log(prediction.probabilities(self.temperature))
        noisy = values + logits[:, :, None, None]  # [positions, candidates, sampler's keys, keys]
        noisy -= noisy[:, :1] + 0  # A copy, since the first candidate changes too.
        noisy /= self.scorer_error
        odds = xp.exp(xp.clip(noisy, -40, 40, out=noisy), out=noisy)
        return beside(values, self._key_shares) @ (1 / odds.sum(axis=1))

    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        surprises = -np.log(self._chances_of_more(values))
        z_score = float((surprises - 1).sum()) / math.sqrt(max(len(values), 1))
        return PlainTest(gamma_tails(float(surprises.sum()), len(values))[1], z_score)

    def merits(self, values: NDArray[Any]) -> Floats:
        # Few of code's tokens are unlikely enough to need an extreme value.
        return -np.log(self._chances_of_more(values) + _MILDEST_CHANCE).astype(np.float32)

    def _chances_of_more(self, values: NDArray[Any]) -> Doubles:
        # The largest of uniforms, each to the power 1/share, is uniform again.
        logs = np.log1p(-np.minimum(self.chance_of_more(values.astype(np.float64)), 1 - 1e-16))
        return -np.expm1((logs / np.maximum(self._key_shares, 1e-30)).max(axis=1))

    def mark(self, logits: Floats, values: NDArray[Any]) -> Floats:
        shares = np.zeros_like(logits)
        np.add.at(shares, (logits[:, None] + values).argmax(axis=0), self._key_shares)
        with np.errstate(divide="ignore"):
            return np.log(shares)


class PermuteAndFlipScheme(GumbelScheme):
    """Zhao et al. 2024: exponential noise in place of Gumbel noise."""

    @staticmethod
    def noise(uniforms: Doubles) -> Doubles:
        return -library(uniforms).log(uniforms)

    @staticmethod
    def chance_of_more(noise: Doubles) -> Doubles:
        return np.exp(-noise)


@functools.cache
def _random_noise(noise: Callable[[Doubles], Doubles], columns: int) -> Floats:
    return noise(even_uniforms(2**20, columns)).astype(np.float32, order="F")
