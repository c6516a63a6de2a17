"""Keeping a scorer's predictions. They depend on no key, so any profile or pool can use them."""

import functools
import itertools
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from provenance.cache import Cache, address
from provenance.evidence import RequestContext
from provenance.flow import chunks
from provenance.schemes.arrays import Device
from provenance.schemes.scheme import Prediction
from provenance.scoring.interfaces import Scorer
from provenance.scoring.passage import TokenIds

_FORMAT = 1
_FAINTEST = -12.0
_FEWEST_KEPT = 16
"""Candidates. It is what most tests need, so a change of profile seldom asks for more."""
_RECALLED_AT_ONCE = 128


class CachedScorer:
    """A `Scorer`. Predictions are rounded for storage, whether they come from there or not."""

    def __init__(self, scorer: Scorer, cache: Cache) -> None:
        self._scorer, self._cache = scorer, cache

    @property
    def most_candidates(self) -> int:
        return self._scorer.most_candidates

    @functools.cached_property
    def identity(self) -> object:
        return self._scorer.identity

    @property
    def arrays(self) -> Device:
        return self._scorer.arrays

    def predict(
        self, texts: Sequence[TokenIds], candidates: int, request: RequestContext
    ) -> Iterator[dict[int, Prediction]]:
        within, copies = address(json.dumps([_FORMAT, self.identity])), defaultdict(list)
        for index, text in enumerate(texts):
            copies[address(json.dumps(text), within)].append(index)
        stored = self._cache.get_bulk(list(copies))
        known = {at: it for at, it in stored.items() if int.from_bytes(it[:2]) >= candidates}
        new = [at for at in copies if at not in known]

        def predicted() -> Iterator[dict[bytes, bytes]]:
            count = min(max(candidates, _FEWEST_KEPT), self.most_candidates)
            for batch in self._scorer.predict([texts[copies[at][0]] for at in new], count, request):
                encoded = {new[index]: _encoded(prediction) for index, prediction in batch.items()}
                self._cache.put_bulk(encoded)
                yield encoded

        recalled = map(dict, chunks(known.items(), lambda _: 1, _RECALLED_AT_ONCE))
        for batch in itertools.chain(recalled, predicted() if new or not texts else ()):
            yield {n: _decoded(it).top(candidates) for at, it in batch.items() for n in copies[at]}


def _log_type(count: int) -> np.dtype[np.floating]:
    """Only a scorer in full precision is asked for many candidates."""
    return np.dtype("<f2" if count <= 2 * _FEWEST_KEPT else "<f4")


def _encoded(prediction: Prediction) -> bytes:
    """Candidates too unlikely to matter are stored as one value, which saves space."""
    count = prediction.ids.shape[1]
    ids, logs = prediction.ids.astype("<i4"), prediction.log_probabilities.astype(_log_type(count))
    is_faint = logs < _FAINTEST
    is_faint[:, 0] = False
    ids[is_faint], logs[is_faint] = 0, 2 * _FAINTEST
    return count.to_bytes(2) + ids.tobytes() + logs.tobytes()


def _decoded(stored: bytes) -> Prediction:
    count = int.from_bytes(stored[:2])
    cells = (len(stored) - 2) // (4 + _log_type(count).itemsize)
    ids = np.frombuffer(stored, "<i4", cells, offset=2).astype(np.int64)
    logs = np.frombuffer(stored, _log_type(count), offset=2 + 4 * cells).astype(np.float32)
    return Prediction(ids.reshape(-1, count), logs.reshape(-1, count))
