"""The keyed function of the green-list scheme: the token before picks the green tokens."""

import functools

import numpy as np
from numpy.typing import NDArray

from provenance.errors import ProvenanceError
from provenance.schemes.streams import STREAMS

_MEMORY_FOR_LISTS = 256 * 2**20


class GreenLists:
    """One key's green lists. They are as secret as the key, so they stay in memory."""

    def __init__(self, key: int, vocabulary_size: int, gamma: float, stream: str) -> None:
        self._key = key
        self._stream = stream
        self.vocabulary_size = vocabulary_size
        self._green_count = int(vocabulary_size * gamma)
        self.green_share = self._green_count / vocabulary_size
        self._packed = functools.lru_cache(_MEMORY_FOR_LISTS * 8 // vocabulary_size)(self._draw)
        if len({self.seed(token) for token in range(64)}) < 32:
            raise ProvenanceError(
                "this key gives nearly every token the same green list, so its mark cannot be "
                "told from chance. Check the key, or give the assistant an odd one."
            )

    def seed(self, previous: int) -> int:
        """Equal for two tokens exactly when they pick the same list."""
        seed = self._key * previous % (2**64 - 1)
        return seed % 2**32 if self._stream == "cpu" else seed

    def colours(self, previous: NDArray[np.int64], tokens: NDArray[np.int64]) -> NDArray[np.bool_]:
        """[positions, candidates]: which of each position's tokens are green."""
        places = np.minimum(tokens, self.vocabulary_size - 1) >> 3
        octets = np.empty(tokens.shape, dtype=np.uint8)
        for row, before in enumerate(previous.tolist()):
            self._packed(self.seed(before)).take(places[row], out=octets[row])
        return ((octets << (tokens & 7)) & 128 > 0) & (tokens < self.vocabulary_size)

    def _draw(self, seed: int) -> NDArray[np.uint8]:
        return np.packbits(STREAMS[self._stream](seed, self.vocabulary_size, self._green_count))
