"""The keyed functions of the green-list scheme. Lists are as secret as the key: never stored."""

import hashlib
import itertools
from abc import ABC, abstractmethod
from collections import OrderedDict

import numpy as np
from numpy.typing import NDArray

from provenance.errors import ProvenanceError
from provenance.schemes.arrays import Array, beside, on_host, to_host
from provenance.schemes.hashes import words
from provenance.schemes.key_formats import Key
from provenance.schemes.scheme import UNMARKED, Parameters
from provenance.schemes.streams import CudaStream, Flags, Ids

_LISTS_KEPT = 8192
_MOST_WORTH_GUESSING = 64
_SELF_HASH_TABLE = 1_000_003
_SELF_HASH_COLOURS_KEPT = 2**20


class GreenLists(ABC):
    is_shared = False
    """Whether different contexts can draw on one list."""
    most_biased: int | None = None

    def __init__(self, key: Key, parameters: Parameters) -> None:
        [self._key] = key
        self._stream = parameters.stream
        self._size = parameters.vocabulary_size
        self._count = int(self._size * (parameters.preset.gamma or 0))
        self.green_share = self._count / self._size

    @abstractmethod
    def labels(self, contexts: Ids, ids: Ids) -> Ids:
        """[positions, candidates]: a token has one colour under one label."""

    def colours(self, contexts: Ids, ids: Ids) -> Flags:
        """[positions, candidates]: which are green."""
        return self._colours(contexts, ids.clip(max=self._size - 1)) & (ids < self._size)

    @abstractmethod
    def _colours(self, contexts: Ids, ids: Ids) -> Flags: ...


class LeftHash(GreenLists):
    """The token before picks the list."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(key, parameters)
        self._lists: OrderedDict[int, NDArray[np.uint8]] = OrderedDict()
        if len({self._seed(token) for token in range(64)}) < 32:
            raise ProvenanceError(
                "this key gives nearly every token the same green list, so its mark cannot be "
                "told from chance. Check the key, or give the assistant an odd one."
            )

    def labels(self, contexts: Ids, ids: Ids) -> Ids:
        tokens, places = np.unique(contexts[:, -1], return_inverse=True)
        # Token 0 gives seed 0 under every key.
        labels = [self._seed(token) % 2**63 if token else UNMARKED for token in tokens.tolist()]
        return np.broadcast_to(np.array(labels, dtype=np.int64)[places, None], ids.shape)

    def _colours(self, contexts: Ids, ids: Ids) -> Flags:
        before = to_host(contexts)[:, -1]
        if not isinstance(self._stream, CudaStream) or ids.shape[1] > _MOST_WORTH_GUESSING:
            return self._listed(before, ids)
        tokens, places = np.unique(before, return_inverse=True)
        seeds = words(list(map(self._seed, tokens.tolist())))[places]
        green, is_sure = self._stream.guess_head(seeds, self._size, self._count, ids)
        rows = np.flatnonzero(~to_host(is_sure).all(axis=1))
        green[beside(ids, rows)] = self._listed(before[rows], ids[beside(ids, rows)])
        return green

    def _listed(self, before: Ids, wanted: Array) -> Array:
        order, ids = np.argsort(before), to_host(wanted)
        tokens, starts = np.unique(before[order], return_index=True)
        places, octets = ids[order] >> 3, np.empty(ids.shape, dtype=np.uint8)
        bounds = itertools.pairwise([*starts.tolist(), len(ids)])
        for token, (start, end) in zip(tokens.tolist(), bounds, strict=True):
            octets[order[start:end]] = self._list(token, wanted).take(places[start:end])
        return beside(wanted, (octets << (ids & 7)) & 128 > 0)

    def _seed(self, previous: int) -> int:
        return self._stream.effective_seed(self._key * previous % (2**64 - 1))

    def _list(self, previous: int, near: Array) -> NDArray[np.uint8]:
        """As bits. It is drawn where `near` is, if the stream can be."""
        packed = self._lists.pop(previous, None)
        if packed is None:
            head = self._stream.head(self._seed(previous), self._size, self._count, near)
            packed = np.packbits(head)
        self._lists[previous] = packed
        if len(self._lists) > _LISTS_KEPT:
            self._lists.popitem(last=False)
        return packed


class Unigram(GreenLists):
    """One list for every context (Zhao et al. 2023)."""

    is_shared = True

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(key, parameters)
        digest = hashlib.sha256(self._key.to_bytes(8, "little")).digest()
        self._green = np.arange(self._size) < self._count
        np.random.default_rng(int.from_bytes(digest[:4], "little")).shuffle(self._green)

    def labels(self, contexts: Ids, ids: Ids) -> Ids:
        return np.zeros_like(ids)

    def _colours(self, contexts: Ids, ids: Ids) -> Flags:
        return beside(ids, self._green)[ids]


class SelfHash(GreenLists):
    """transformers' `selfhash`: a token is green if it is in the list that it helps to pick."""

    is_shared = True
    most_biased = 40

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(key, parameters)
        self._before = parameters.preset.context_width - 1
        needed = min(self._size, _SELF_HASH_TABLE)
        self._table = words(self._stream.first_entries(self._key, _SELF_HASH_TABLE, needed) + 1)
        self._known: dict[tuple[int, int], bool] = {}

    def labels(self, contexts: Ids, ids: Ids) -> Ids:
        window, products = self._products(contexts, ids)
        return np.take_along_axis(window, products.argmin(axis=2)[:, :, None], axis=2)[:, :, 0]

    @on_host
    def _colours(self, contexts: Ids, ids: Ids) -> Flags:
        least = self._products(contexts, ids)[1].min(axis=2)
        seeds = least.astype(np.uint64) - (least < 0)  # As Python reduces it modulo 2^64 - 1.
        pairs = list(zip(seeds.ravel().tolist(), ids.ravel().tolist(), strict=True))
        if len(self._known) > _SELF_HASH_COLOURS_KEPT:
            self._known = {}
        known = self._known
        if new := list({pair for pair in pairs if pair not in known}):
            new_seeds, new_ids = zip(*new, strict=True)
            green = self._stream.in_head(
                words(new_seeds), self._size, self._count, np.array(new_ids)
            )
            known.update(zip(new, green.tolist(), strict=True))
        return np.array([known[pair] for pair in pairs], dtype=np.bool_).reshape(ids.shape)

    def _products(self, contexts: Ids, ids: Ids) -> tuple[Ids, Ids]:
        """[positions, candidates, window] of tokens, and of their signed 64-bit hashes."""
        before = contexts[:, None, contexts.shape[1] - self._before :].repeat(ids.shape[1], axis=1)
        window = np.concatenate([before, ids[:, :, None]], axis=2)
        hashed = self._table.take(window, mode="wrap")
        return window, (hashed * hashed[:, :, -1:] * words(self._key)).astype(np.int64)
