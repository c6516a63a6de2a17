"""The head of `torch.randperm`, as a CPU and as a CUDA card draw it, without torch."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from provenance.errors import ProvenanceError

Words = NDArray[np.uint64]

_LOW_WORD = np.uint64(0xFFFFFFFF)
_WORD_BITS = np.uint64(32)


def cpu_head(seed: int, size: int, count: int) -> NDArray[np.bool_]:
    """Mark the first `count` entries of the CPU's permutation of `size` ids.

    torch swaps place i with a random later one, for each i in turn. Whatever ends up
    past the head was put there by the last swap with that place, so following last
    swaps backwards finds those ids for all places at once.
    """
    steps = np.arange(count, dtype=np.uint32)
    words = np.random.RandomState(seed % 2**32).randint(2**32, size=count, dtype=np.uint32)
    partners = (steps + words % (size - steps)).astype(np.intp)
    last_swap = np.full(size, -1, dtype=np.intp)
    np.maximum.at(last_swap, partners, steps.astype(np.intp))

    head = np.zeros(size, dtype=np.bool_)
    head[:count] = True
    head[count:] = last_swap[count:] >= 0
    places = last_swap[count:].compress(head[count:])
    while places.size:
        earlier = last_swap[places]
        arrived = earlier < 0
        head[places.compress(arrived)] = False
        places = earlier.compress(~arrived)
    return head


def philox(counter: tuple[Words, Words, Words, Words], key: int) -> tuple[Words, ...]:
    """Philox4x32-10 (Salmon et al. 2011), with each 32-bit word in a 64-bit lane."""
    a, b, c, d = counter
    low, high = key & 0xFFFFFFFF, key >> 32
    for _ in range(10):
        first, second = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a = (second >> _WORD_BITS) ^ b ^ np.uint64(low)
        c = (first >> _WORD_BITS) ^ d ^ np.uint64(high)
        b, d = second & _LOW_WORD, first & _LOW_WORD
        low, high = (low + 0x9E3779B9) & 0xFFFFFFFF, (high + 0xBB67AE85) & 0xFFFFFFFF
    return a, b, c, d


def cuda_sort_keys(seed: int, size: int) -> Words:
    """The random keys that CUDA sorts to permute `size` ids, at one thread for each id."""
    bits = math.ceil(math.log2(size - (6 * size**2 + 1) / (12 * math.log(0.9))))
    if bits <= 32:
        raise ProvenanceError(
            "CUDA's green lists depend on the torch version for vocabularies of 30,083 tokens "
            'or fewer, and are not supported. If the assistant runs on a CPU, set rng = "cpu".'
        )
    zero = np.zeros(1, dtype=np.uint64)
    high, low, _, _ = philox((zero, zero, np.arange(size, dtype=np.uint64), zero), seed)
    return (high << _WORD_BITS | low) & np.uint64(2**bits - 1)


def cuda_head(seed: int, size: int, count: int) -> NDArray[np.bool_]:
    """Mark the first `count` entries of CUDA's permutation of `size` ids.

    CUDA reshuffles ids with equal keys. That changes about two lists in a million, by one id.
    """
    head = np.zeros(size, dtype=np.bool_)
    head[np.argpartition(cuda_sort_keys(seed, size), count)[:count]] = True
    return head


STREAMS: dict[str, Callable[[int, int, int], NDArray[np.bool_]]] = {
    "cpu": cpu_head,
    "cuda": cuda_head,
}
