"""SynthID's tournament sampling (Dathathri et al. 2024)."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import Array, library
from provenance.schemes.sampling import Floats, softmax
from provenance.schemes.scheme import ContextScheme, Parameters, PlainTest, Prediction
from provenance.schemes.streams import Flags, Ids
from provenance.schemes.synthid_bits import LayerBits
from provenance.schemes.tails import binomial_tail, binomial_z
from provenance.schemes.uniforms import even_uniforms

_LAYER_DECAY = 0.88


class SynthIdScheme(ContextScheme):
    candidates = 8
    positions_at_once = 32
    certainty = 0.95
    unmarked_share = 0.25
    screen_level = 0.6

    def __init__(self, bits: LayerBits, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._bits = bits
        self._layers: list[int] = bits.layers.tolist()

    def repeat_ids(self, contexts: Ids, tokens: Ids, groups: Ids) -> list[Ids]:
        return [self._bits.repeat_ids(contexts, tokens), groups]

    def keyed_values(self, contexts: Ids, ids: Ids) -> Flags:
        return self._bits.values(contexts, ids)

    def random_values(self) -> Flags:
        return _random_bits(self._bits.share_of_ones, max(self._layers) + 1)

    def likelihoods(self, prediction: Prediction, values: NDArray[Any]) -> Floats:
        # The scorer's error grows from layer to layer, so earlier stops are averaged in.
        stops = {-(-len(self._layers) // part) for part in (6, 2, 1)}
        layers = self._tournament(prediction.probabilities(self.temperature), values)
        total: Array = 0
        for layer, winners in enumerate(layers, start=1):
            if layer in stops:
                total = total + winners[:, 0]
        return total / len(stops)

    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        # Later layers have less choice left to them, so they would add more noise than mark.
        early = values[:, sorted(set(self._layers[:20]))]
        counts = int(early.sum()), early.size, self._bits.share_of_ones
        return PlainTest(binomial_tail(*counts), binomial_z(*counts))

    def merits(self, values: NDArray[Any]) -> Floats:
        weights = _LAYER_DECAY ** np.arange(len(self._layers), dtype=np.float32)
        return values[:, self._layers] @ weights

    def min_attainable_p(self, distinct_values: int) -> float:
        return max(
            super().min_attainable_p(distinct_values), 0.5 ** (distinct_values * len(self._layers))
        )

    def mark(self, logits: Floats, values: NDArray[Any]) -> Floats:
        *_, winners = self._tournament(softmax(logits)[None], values[None, :, :, None])
        with np.errstate(divide="ignore"):
            return np.log(winners[0, :, 0])

    def _tournament(self, shares: Floats, bits: NDArray[Any]) -> Iterator[Floats]:
        """[positions, candidates, keys] after each layer, in one array that is reused."""
        xp = library(shares)
        winners = xp.tile(shares[:, :, None], (1, 1, bits.shape[-1]))
        ahead = xp.empty_like(winners)
        for layer in self._layers:
            xp.multiply(winners, bits[:, :, layer], out=ahead)
            # The floor keeps shares from going negative, or so small that arithmetic slows down.
            winners *= (1 - ahead.sum(axis=1, keepdims=True)).clip(min=0)
            winners += ahead
            xp.clip(winners, 1e-20, None, out=winners)
            yield winners


@functools.cache
def _random_bits(share_of_ones: float, layers: int) -> Flags:
    return np.asfortranarray(even_uniforms(2**17, layers) < share_of_ones)
