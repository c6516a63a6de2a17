"""Counter-based hashes over arrays. A 32-bit word is an integer, or in a signed 64-bit lane."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import Array

Words = NDArray[Any]
"""Of uint64. numpy's annotations lose that in arithmetic with Python's integers."""

LOW_WORD = 0xFFFFFFFF


def words(values: object) -> Words:
    """At least one-dimensional, since numpy warns when a scalar wraps around."""
    return np.atleast_1d(np.asarray(values, dtype=np.uint64))


def philox(counter: tuple[Array, ...], key: tuple[Array, Array]) -> tuple[Array, ...]:
    """Philox4x32-10 (Salmon et al. 2011)."""
    (a, b, c, d), (low, high) = counter, key
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, c = (second >> 32) ^ (b ^ low), (first >> 32) ^ (d ^ high)
        a, b, c, d = a & LOW_WORD, second & LOW_WORD, c & LOW_WORD, first & LOW_WORD
        low, high = low + 0x9E3779B9, high + 0xBB67AE85
    return a, b, c, d


def murmur3(*message: Array) -> Array:
    """MurmurHash3 x86_32 with seed 0, over whole words."""
    state: Array = 0
    for word in message:
        scrambled = _rotate(word * 0xCC9E2D51 & LOW_WORD, 15) * 0x1B873593 & LOW_WORD
        state = (_rotate(state ^ scrambled, 13) * 5 + 0xE6546B64) & LOW_WORD
    state = state ^ 4 * len(message)
    state = (state ^ state >> 16) * 0x85EBCA6B & LOW_WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & LOW_WORD
    return state ^ state >> 16


def split_mix(numbers: Words) -> Words:
    """SplitMix64's finaliser, over all 64 bits."""
    numbers = (numbers ^ numbers >> 30) * 0xBF58476D1CE4E5B9
    numbers = (numbers ^ numbers >> 27) * 0x94D049BB133111EB
    return numbers ^ numbers >> 31


def row_labels(*columns: NDArray[Any]) -> NDArray[np.int64]:
    """[rows]: equal for equal rows, and never negative."""
    mixed = words(0x9E3779B97F4A7C15)
    for column in columns:
        mixed = split_mix(mixed + column.astype(np.uint64))
    return (mixed >> 1).astype(np.int64)


def halves(number: Array) -> tuple[Array, Array]:
    """Low word first."""
    return number & LOW_WORD, number >> 32 & LOW_WORD


def _rotate(word: Array, bits: int) -> Array:
    return (word << bits | word >> 32 - bits) & LOW_WORD
