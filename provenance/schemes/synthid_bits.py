"""SynthID's two incompatible keyed functions. Each gives a token one bit for each layer."""

import hashlib
from abc import ABC, abstractmethod

import numpy as np

from provenance.schemes.arrays import Array, beside
from provenance.schemes.key_formats import Key
from provenance.schemes.scheme import Parameters
from provenance.schemes.streams import Flags, Ids


def _step(hashes: Ids, data: Ids | int) -> Ids:
    return (hashes + data) * 6364136223846793005 + 1


class LayerBits(ABC):
    share_of_ones = 0.5
    _start = 1
    _significant = -1
    """A mask of the hash bits that reach the result."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        keys = np.array(key, dtype=np.int64) & self._significant
        self._keys, self.layers = np.unique(keys, return_inverse=True)
        """Which bit each layer uses. Layers with like keys share one."""

    def repeat_ids(self, contexts: Ids, tokens: Ids) -> Ids:
        """[positions]: equal where the actual tokens have the same bits under every key."""
        return self._hashes(contexts, tokens[:, None])[:, 0] & self._significant

    def values(self, contexts: Ids, ids: Ids) -> Flags:
        """[positions, candidates, distinct keys]"""
        return self._bits(_step(self._hashes(contexts, ids)[:, :, None], beside(ids, self._keys)))

    def _hashes(self, contexts: Ids, ids: Ids) -> Ids:
        hashes: Array = self._start
        for column in contexts.T:
            hashes = _step(hashes, column)
        return _step(hashes[:, None], ids)

    @abstractmethod
    def _bits(self, hashes: Ids) -> Flags: ...


class TableBits(LayerBits):
    """transformers: a look-up in a table of coin flips, which the key does not change."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        size = parameters.preset.sampling_table_size or 1
        self._table = parameters.stream.coins(parameters.preset.sampling_table_seed or 0, size)
        self.share_of_ones = float(self._table.mean())
        if size.bit_count() == 1:
            self._significant = size - 1
        super().__init__(key, parameters)

    def _bits(self, hashes: Ids) -> Flags:
        return beside(hashes, self._table)[hashes % len(self._table)]


class DeepMindBits(LayerBits):
    """google-deepmind/synthid-text since June 2025, and SGLang."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(key, parameters)
        digest = hashlib.sha256(np.array(key, dtype="<i8").tobytes()).digest()
        self._start = int.from_bytes(digest, "big") % (2**63 - 1)

    def _bits(self, hashes: Ids) -> Flags:
        for _ in range(12):
            hashes = _step(hashes, 1) >> 5
        return (hashes >> 30) & 1 == 1
