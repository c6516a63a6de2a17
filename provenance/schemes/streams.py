"""torch's random draws, as a CPU and as a CUDA card make them, on any machine and without torch.

A permutation is that of `torch.randperm(size)` straight after seeding. Its head is its first
`count` entries.
"""

import functools
import math
import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from provenance.errors import ProvenanceError
from provenance.schemes.arrays import Array, beside, choose, doubles, library, nth_least, to_host
from provenance.schemes.hashes import LOW_WORD, Words, halves, philox

Ids = NDArray[np.int64]
Flags = NDArray[np.bool_]

_IDS_IN_CACHE = 8192
_ON_HOST = np.zeros(0)
_generators = threading.local()


class CpuStream:
    """MT19937. torch swaps place i with a random later one, for each i in turn."""

    def effective_seed(self, seed: int) -> int:
        return seed & LOW_WORD

    def words(self, seed: int, count: int) -> NDArray[np.uint32]:
        if not hasattr(_generators, "twister"):  # Making one takes longer than drawing from it.
            _generators.twister = np.random.RandomState()
        _generators.twister.seed(seed & LOW_WORD)
        return _generators.twister.randint(2**32, size=count, dtype=np.uint32)

    def coins(self, seed: int, count: int) -> Flags:
        """`torch.randint(0, 2)`."""
        return self.words(seed, count) % 2 == 1

    def first_entries(self, seed: int, size: int, count: int) -> Ids:
        moved: dict[int, int] = {}
        entries = []
        for place, partner in enumerate(self._partners(seed, size, count).tolist()):
            entries.append(moved.get(partner, partner))
            moved[partner] = moved.get(place, place)
        return np.array(entries, dtype=np.int64)

    def head(self, seed: int, size: int, count: int, near: Array = _ON_HOST) -> Flags:
        """[size]: which ids are in the head. This stream is drawn on the host, wherever `near` is.

        Whatever ends up past the head was put there by the last swap with that place, so
        following last swaps backwards finds those ids for all places at once.
        """
        last_swap = np.zeros(size, dtype=np.int32)  # Counted from 1, so that 0 is for none.
        partners = self._partners(seed, size, count).astype(np.intp)
        np.maximum.at(last_swap, partners, np.arange(1, count + 1, dtype=np.int32))
        head = np.ones(size, dtype=np.bool_)
        head[count:] = last_swap[count:]
        places = last_swap[count:].compress(head[count:]).astype(np.intp) - 1
        while places.size:
            head[places] = earlier = last_swap.take(places)
            places = earlier.compress(earlier > 0).astype(np.intp) - 1
        return head

    def in_head(self, seeds: Words, size: int, count: int, ids: Ids) -> Flags:
        """Whether each id is in the head of its own seed's permutation."""
        pairs = zip(seeds.tolist(), ids.tolist(), strict=True)
        places = [_final_place(self._partners(seed, size, count), id) for seed, id in pairs]
        return np.array(places) < count

    def depths(self, seeds: Words, size: int, ids: Ids) -> NDArray[np.float64]:
        """[seeds, ids]: how far down each seed's permutation its ids are, from 0 to 1."""
        places = np.empty(ids.shape)
        for row, seed in enumerate(seeds.tolist()):
            partners = self._partners(seed, size, size)
            places[row] = [_final_place(partners, id) for id in ids[row].tolist()]
        return (places + 0.5) / size

    def _partners(self, seed: int, size: int, count: int) -> NDArray[np.int32]:
        # Exact in doubles, which divide several times faster than integers do.
        steps, left = _steps(size, count)
        drawn = self.words(seed, count).astype(np.float64)
        whole = np.divide(drawn, left)
        drawn -= np.multiply(np.floor(whole, out=whole), left, out=whole)
        return np.add(drawn, steps, out=drawn).astype(np.int32)


@functools.lru_cache(8)
def _steps(size: int, count: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each place, and how many there are from it on."""
    steps = np.arange(count, dtype=np.float64)
    return steps, size - steps


def _final_place(partners: NDArray[np.int32], id: int) -> int:
    """Follow one id through the swaps."""
    place, step = id, 0
    while step < len(partners):
        drawn = partners[step : place + 1] == place
        if drawn[first := int(drawn.argmax())]:
            return step + first
        if place >= len(partners):
            break
        place, step = int(partners[place]), place + 1
    return place


@dataclass(frozen=True)
class CudaStream:
    """Philox. torch gives each id a random key, and sorts by it."""

    threads: int

    def effective_seed(self, seed: int) -> int:
        return seed

    def words(self, seed: int, count: int, places: Ids | None = None) -> Ids:
        """A draw of `count` words, or these places of it."""
        turn, thread = np.divmod(np.arange(count) if places is None else places, self._width(count))
        return choose(turn % 4, philox((turn // 4, 0, thread, 0), halves(seed)))

    def coins(self, seed: int, count: int) -> Flags:
        """`torch.randint(0, 2)`."""
        return self.words(seed, count) % 2 == 1

    def first_entries(self, seed: int, size: int, count: int) -> Ids:
        keys = self._all_sort_keys(seed, size)
        order = np.argsort(keys)
        ties = np.flatnonzero(np.diff(keys[order]) == 0)
        for start in np.setdiff1d(ties, ties + 1).tolist():
            length = int((keys == keys[order[start]]).sum())
            order[start : start + length].sort()  # As a stable sort, which is slower, leaves them.
            blocks = (size - 1) // (2 * self._width(size)) + 1 + np.arange(length)
            draws = np.column_stack(philox((blocks, 0, start, 0), halves(seed))).ravel().tolist()
            for offset, draw in zip(range(length - 1, 0, -1), draws, strict=False):
                pair = [start + offset, start + draw % (offset + 1)]
                order[pair] = order[pair[::-1]]
        return order[:count]

    def head(self, seed: int, size: int, count: int, near: Array = _ON_HOST) -> Flags:
        """[size]. Ties are not reshuffled here: that changes two lists in a million, by one id."""
        keys = self._all_sort_keys(seed, size, near)
        return to_host(keys < nth_least(keys, count))

    def in_head(self, seeds: Words, size: int, count: int, ids: Ids) -> Flags:
        """Whether each id is in the head of its own seed's permutation."""
        inside, is_sure = (it[:, 0] for it in self.guess_head(seeds, size, count, ids[:, None]))
        for index in np.flatnonzero(~is_sure):
            inside[index] = self.head(int(seeds[index]), size, count)[ids[index]]
        return inside

    def guess_head(self, seeds: Words, size: int, count: int, ids: Array) -> tuple[Array, Array]:
        """[seeds, ids]: which are in the head, and which are sure to be as guessed.

        Only an id whose key is within five deviations of the cut needs the others' keys.
        """
        margins = self.depths(seeds, size, ids) - count / size
        return margins < 0, abs(margins) >= 5 * math.sqrt(count * (1 - count / size)) / size

    def depths(self, seeds: Words, size: int, ids: Array) -> Array:
        """[seeds, ids]: in the permutation's order, and spread evenly from 0 to 1."""
        keys = self._sort_keys(beside(ids, seeds.astype(np.int64)[:, None]), size, ids)
        return (doubles(keys) + 0.5) / 2 ** _key_bits(size)

    def _width(self, size: int) -> int:
        return min(-(-size // 256) * 256, self.threads)

    def _all_sort_keys(self, seed: int, size: int, near: Array = _ON_HOST) -> Array:
        xp = library(near)
        ids, step = xp.arange(size, device=near.device), _IDS_IN_CACHE if xp is np else size
        pieces = (ids[start : start + step] for start in range(0, size, step))
        return xp.concatenate([self._sort_keys(seed, size, piece) for piece in pieces])

    def _sort_keys(self, seeds: Array, size: int, ids: Array) -> Array:
        key, mask = halves(seeds), 2 ** _key_bits(size) - 1
        if size <= self.threads:
            high, low, _, _ = philox((0, 0, ids, 0), key)
            return (high << 32 | low) & mask
        turn, thread = ids // self.threads, ids % self.threads
        a, b, c, d = philox((turn // 2, 0, thread, 0), key)
        return choose(turn % 2, (a << 32 | b, c << 32 | d)) & mask


def _key_bits(size: int) -> int:
    bits = math.ceil(math.log2(size - (6 * size**2 + 1) / (12 * math.log(0.9))))
    if bits <= 32:
        raise ProvenanceError(
            "CUDA's permutations depend on the torch version for vocabularies of 30,083 tokens "
            'or fewer, and are not supported. If the assistant runs on a CPU, set rng = "cpu".'
        )
    return bits


Stream = CpuStream | CudaStream
