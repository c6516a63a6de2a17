"""Gamma-reweighting (Hu et al. 2023) and DiPmark (Wu et al. 2023).

Tokens are put in a keyed order, and probability moves from the front of it to the back.
"""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import floats, library
from provenance.schemes.sampling import Floats, softmax
from provenance.schemes.scheme import ContextScheme, Parameters, PlainTest, Prediction
from provenance.schemes.streams import Ids
from provenance.schemes.tails import gamma_tails
from provenance.schemes.uniforms import Uniforms, even_uniforms


class ReweightScheme(ContextScheme):
    candidates = 8
    certainty = 0.95

    def __init__(self, ranks: Uniforms, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._ranks = ranks

    def keyed_values(self, contexts: Ids, ids: Ids) -> Floats:
        return floats(self._ranks.values(contexts, ids))

    def random_values(self) -> Floats:
        return _random_ranks()

    def likelihoods(self, prediction: Prediction, values: NDArray[Any]) -> Floats:
        shares = prediction.probabilities(self.temperature)
        ahead = (shares[:, None] @ floats(values < values[:, :1]))[:, 0]
        return self._reweighted(ahead, shares[:, :1])

    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        shortfalls = -np.log(values.astype(np.float64))
        z_score = float((1 - shortfalls).sum()) / math.sqrt(max(len(values), 1))
        p_value = gamma_tails(float(shortfalls.sum()), len(values))[0]
        return PlainTest(p_value, z_score)

    def merits(self, values: NDArray[Any]) -> Floats:
        return values.astype(np.float32)

    def mark(self, logits: Floats, values: NDArray[Any]) -> Floats:
        order = np.argsort(values)
        shares = softmax(logits)[order]
        with np.errstate(divide="ignore"):
            return np.log(self._reweighted(np.cumsum(shares) - shares, shares))[np.argsort(order)]

    def _reweighted(self, ahead: Floats, own: Floats) -> Floats:
        """A token keeps its part past alpha, and gets its part past 1 - alpha again."""
        alpha = self.preset.alpha or 0
        once, again = (
            library(own).minimum((ahead + own - cut).clip(min=0), own) for cut in (alpha, 1 - alpha)
        )
        return once + again


@functools.cache
def _random_ranks() -> Floats:
    return even_uniforms(2**20, 1)[:, 0].astype(np.float32)
