"""Keyed functions that give each token a number strictly between 0 and 1."""

import hashlib
import operator
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.errors import ProvenanceError
from provenance.schemes.arrays import choose, doubles, floats, library, on_host
from provenance.schemes.hashes import LOW_WORD, Words, halves, murmur3, philox, words
from provenance.schemes.key_formats import Key
from provenance.schemes.scheme import Parameters
from provenance.schemes.streams import CpuStream, Ids


class Uniforms(ABC):
    def __init__(self, key: Key, parameters: Parameters) -> None:
        self._key = key
        self._parameters = parameters

    def repeat_ids(self, contexts: Ids) -> NDArray[Any]:
        """[positions, ...]: equal for contexts that get the same values."""
        return contexts

    @abstractmethod
    def values(self, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
        """[positions, candidates], with a last axis if the sampler chooses among keys."""


def vllm_words(key: int, contexts: Ids, ids: Ids) -> Ids:
    low, high = halves(key)
    width = contexts.shape[1]
    state: tuple[Any, ...] = 0x574D4358, width, 0, 0
    for offset in range(0, width, 4):
        group = [
            contexts[:, offset + slot, None] if offset + slot < width else LOW_WORD - slot
            for slot in range(4)
        ]
        state = philox(tuple(map(operator.xor, state, group)), (low ^ offset, high))
    block = philox((ids // 4, *state[:3]), (low ^ state[3], high ^ 0x574D544B))
    return choose(ids % 4, block)


def _vllm_uniforms(key: int, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
    exact = doubles((vllm_words(key, contexts, ids) >> 8) + 1) / (2**24 + 1)
    return doubles(floats(exact))


class Vllm(Uniforms):
    def values(self, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
        return _vllm_uniforms(self._key[0], contexts, ids)


class VllmDualKey(Uniforms):
    def values(self, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
        root = self._key[0].to_bytes(8, "big")
        digests = (hashlib.sha256(label + root).digest() for label in (b"key_a", b"key_b"))
        keys = (int.from_bytes(digest[:8], "big") for digest in digests)
        return library(ids).stack([_vllm_uniforms(key, contexts, ids) for key in keys], axis=2)


class Sglang(Uniforms):
    """With two keys, a keyed coin says which applies to each context."""

    def repeat_ids(self, contexts: Ids) -> Ids:
        return murmur3(*contexts.T)

    def values(self, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
        hashed = self.repeat_ids(contexts)[:, None]
        first, second = halves(self._key[0]), halves(self._key[-1])
        threshold = int((self._parameters.preset.mixing_probability or 0) * 2**32)
        is_first = murmur3(*first, *second, hashed) < threshold
        low, high = (
            library(ids).where(is_first, *pair) for pair in zip(first, second, strict=True)
        )
        return (doubles(murmur3(low, high, hashed, ids)) + 0.5) / 2**32


class RollingHash(Uniforms):
    """`torch.rand` on a CPU, seeded as three_bricks and pf-decoding do. The key is their salt."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(key, parameters)
        if parameters.preset.context_width < 2:
            raise ProvenanceError(
                "this generator ignores its key unless context-width is 2 or more."
            )

    def repeat_ids(self, contexts: Ids) -> Words:
        seeds = np.zeros(len(contexts), dtype=object)
        for column in contexts.T:
            seeds = (seeds * self._key[0] + column.astype(object)) % (2**64 - 1)
        return words(seeds) & LOW_WORD

    @on_host
    def values(self, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
        drawn = np.empty(ids.shape)
        for row, seed in enumerate(self.repeat_ids(contexts).tolist()):
            drawn[row] = CpuStream().words(seed, int(ids[row].max()) + 1)[ids[row]] % 2**24
        return np.maximum(drawn, 0.5) / 2**24


class Ranks(Uniforms):
    """How far down a keyed permutation each token is, seeded as MarkLLM does."""

    @on_host
    def values(self, contexts: Ids, ids: Ids) -> NDArray[np.float64]:
        key, size = bytes(self._key), self._parameters.vocabulary_size
        digests = (hashlib.sha256(row.astype("<i8").tobytes() + key).digest() for row in contexts)
        seeds = words([int.from_bytes(digest, "big") % (2**32 - 1) for digest in digests])
        return self._parameters.stream.depths(seeds, size, np.minimum(ids, size - 1))


def even_uniforms(count: int, columns: int) -> NDArray[np.float64]:
    """[count, columns]: fixed shuffles of evenly spaced values, so that no column has any luck."""
    chance = np.random.RandomState(0)
    return (np.array([chance.permutation(count) for _ in range(columns)]).T + 0.5) / count
