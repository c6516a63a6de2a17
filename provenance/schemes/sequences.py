"""Marks that follow a secret sequence from a random offset (Kuditipudi et al. 2023).

A token's **merit** under an element of the sequence is uniform from 0 to 1 under a random key. If
that element chose a token of probability p, the merit is above 1 - p.
"""

from abc import abstractmethod

import numpy as np

from provenance.schemes.hashes import LOW_WORD
from provenance.schemes.key_formats import Key
from provenance.schemes.sampling import Floats, as_logits, survivors
from provenance.schemes.scheme import Parameters, Sampler, Scheme, Spell
from provenance.schemes.streams import CpuStream, Ids

ELEMENTS = 256
_TWISTER_WORDS, _TWISTER_MULTIPLIER = 624, 1812433253


class SequenceScheme(Scheme):
    least_probability = 0.01
    """Below this, the scorer's error hides how exactly an element must suit a token."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._size = parameters.vocabulary_size

    def sampler(self, prompt: list[int], chance: np.random.Generator, spell: Spell) -> Sampler:
        offset = int(chance.integers(ELEMENTS))

        def sample(written: list[int], logits: Floats) -> Floats:
            ids, shares = survivors(logits[: self._size], self.sampling)
            winner = self.winner((offset + len(written)) % ELEMENTS, ids, shares)
            return as_logits(ids[[winner]], 1, len(logits))

        return sample

    @abstractmethod
    def winner(self, element: int, ids: Ids, shares: Floats) -> int:
        """Its place among the ids."""

    @abstractmethod
    def merits(self, ids: Ids, shares: Floats) -> Floats:
        """[elements, positions], for [positions, candidates] with the actual token first."""


class ExponentialScheme(SequenceScheme):
    """An element has a uniform for each token, drawn as the authors' demo draws them."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(parameters)
        state = [key[0]]  # Unlike the usual seeding, it does not cut the seed to 32 bits first.
        for step in range(1, _TWISTER_WORDS):
            state.append((_TWISTER_MULTIPLIER * (state[-1] ^ state[-1] >> 30) + step) & LOW_WORD)
        twister = np.random.RandomState()
        words = np.array(state, np.uint64).astype(np.uint32)
        twister.set_state({"bit_generator": "MT19937", "state": {"key": words, "pos": len(words)}})
        self._table = np.empty((ELEMENTS, self._size), dtype=np.uint16)  # Half the memory.
        for element in self._table:
            element[:] = twister.randint(2**32, size=self._size, dtype=np.uint32) >> 16

    def uniforms(self, elements: int | slice, ids: Ids) -> Floats:
        return (self._table[elements, ids % self._size] + np.float32(0.5)) / np.float32(2**16)

    def winner(self, element: int, ids: Ids, shares: Floats) -> int:
        return int(np.argmax(np.log(self.uniforms(element, ids)) / shares.astype(np.float64)))

    def merits(self, ids: Ids, shares: Floats) -> Floats:
        uniforms = self.uniforms(slice(None), ids)
        if ids.shape[1] == 1:
            return uniforms[:, :, 0]
        # A race of exponential clocks, in which all rivals together run at the rate 1.
        times, rivals = -np.log(uniforms), shares[:, 1:]
        first = (times[:, :, 1:] * (rivals.sum(axis=1, keepdims=True) / rivals)).min(axis=2)
        return first / (first + times[:, :, 0])


class TransformScheme(SequenceScheme):
    """An element is a point along the shuffled vocabulary, drawn as in the authors' experiments."""

    least_probability = 0.1

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(parameters)
        stream, swaps = CpuStream(), self._size - 1
        self._places = stream.first_entries(key[0], self._size, self._size).argsort()
        drawn = stream.words(key[0], swaps + ELEMENTS)[swaps:]
        self._points = (drawn % 2**24 / 2**24).astype(np.float32)  # As `torch.rand` does.

    def winner(self, element: int, ids: Ids, shares: Floats) -> int:
        order = self._places[ids].argsort()
        return int(order[shares[order].cumsum()[:-1].searchsorted(self._points[element])])

    def merits(self, ids: Ids, shares: Floats) -> Floats:
        places = self._places[ids % self._size]
        middles = (shares * (places < places[:, :1])).sum(axis=1) + shares[:, 0] / 2
        if ids.shape[1] == 1:
            middles = (places[:, 0] / self._size).astype(np.float32)
        distances = abs(self._points[:, None] - middles)
        return 1 - (middles + distances).clip(max=1) + (middles - distances).clip(min=0)
