"""The scorer's view of passages. It is kept, so that a pool costs no second pass of the model."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.analysis.scorers import Scorer
from provenance.cache import Cache, address
from provenance.evidence import RequestContext
from provenance.flow import chunks
from provenance.models.batches import Predictions
from provenance.schemes.arrays import HOST, to_host
from provenance.schemes.scheme import Candidates, Scheme
from provenance.scoring.passage import Passage, Positions

_FAINTEST = -12.0
_RECALLED_AT_ONCE = 128
_FOR_EXACT_SCORE, _FOR_ROUNDED_SCORE = 512, 32
"""Candidates. Below float32, rounding moves the paper's score by more than further ones would."""


class Prediction(NamedTuple):
    candidates: Candidates
    paper_scores: list[float | None]
    """For each scheme."""


class Predictor:
    def __init__(
        self,
        scorer: Callable[[RequestContext], Scorer],
        schemes: Sequence[Scheme],
        cache: Cache,
        digest: bytes,
        is_exact: bool,
    ) -> None:
        self._scorer, self._schemes, self._cache, self._digest = scorer, schemes, cache, digest
        self._rivals = self._wanted = max(scheme.candidates for scheme in schemes)
        if any(scheme.has_paper_score for scheme in schemes):
            self._wanted = _FOR_EXACT_SCORE if is_exact else _FOR_ROUNDED_SCORE
        self.arrays = HOST
        """The scorer's, once it has been needed."""

    def predict(
        self, passages: Sequence[Passage], request: RequestContext
    ) -> Iterator[dict[int, Prediction]]:
        """By index, a batch at a time."""
        copies: defaultdict[bytes, list[int]] = defaultdict(list)
        for index, passage in enumerate(passages):
            tokens = json.dumps([passage.context, passage.tokens])
            copies[address(tokens, self._digest)].append(index)
        recalled = self._cache.get_bulk(list(copies))
        new = {at: passages[indices[0]] for at, indices in copies.items() if at not in recalled}
        old = map(dict, chunks(recalled.items(), lambda _: 1, _RECALLED_AT_ONCE))
        for batch in itertools.chain(old, self._run(new, request) if new else ()):
            yield {index: self._decoded(it) for at, it in batch.items() for index in copies[at]}

    def _run(
        self, new: dict[bytes, Passage], request: RequestContext
    ) -> Iterator[dict[bytes, bytes]]:
        addresses, passages = list(new), list(new.values())
        parts: defaultdict[int, dict[int, Prediction]] = defaultdict(dict)
        scorer = self._scorer(request)
        self.arrays = scorer.arrays
        for batch in scorer.predict(passages, request.checkpoint, self._wanted):
            finished = {}
            by_scheme = (self._paper_scores(scheme, batch) for scheme in self._schemes)
            for (window, found), *scores in zip(batch, *by_scheme, strict=True):
                done, index = parts[window.passage], window.passage
                done[window.offset] = Prediction(_compact(found.top(self._rivals)), scores)
                if sum(len(it.candidates.ids) for it in done.values()) == len(
                    passages[index].tokens
                ):
                    finished[addresses[index]] = _encoded([done[offset] for offset in sorted(done)])
                    del parts[index]
            self._cache.put_bulk(finished)
            yield finished

    def _paper_scores(self, scheme: Scheme, batch: Predictions) -> Sequence[float | None]:
        if not scheme.has_paper_score:
            return [None] * len(batch)
        flat = Positions.of([window.as_passage() for window, _ in batch], scheme.width)
        candidates = Candidates.joined(found for _, found in batch)
        terms = self.arrays.run(
            lambda there: scheme.paper_terms(there.put(flat.contexts), candidates.to(there))
        )
        return np.bincount(flat.owners, to_host(terms)).tolist()

    def _decoded(self, stored: bytes) -> Prediction:
        scores, _, arrays = stored.partition(b"\n")
        count = len(arrays) // 6
        ids = np.frombuffer(arrays, "<i4", count).astype(np.int64)
        logs = np.frombuffer(arrays, "<f2", offset=4 * count).astype(np.float32)
        shape = -1, self._rivals
        return Prediction(Candidates(ids.reshape(shape), logs.reshape(shape)), json.loads(scores))


def _compact(candidates: Candidates) -> Candidates:
    """Rivals too faint to matter become alike, which saves space."""
    ids, logs = candidates.ids.astype("<i4"), candidates.log_probabilities.astype("<f2")
    is_faint = logs < _FAINTEST
    is_faint[:, 0] = False
    ids[is_faint], logs[is_faint] = 0, 2 * _FAINTEST
    return Candidates(ids, logs)


def _encoded(parts: list[Prediction]) -> bytes:
    by_scheme = zip(*(part.paper_scores for part in parts), strict=True)
    scores = [None if None in values else sum(values) for values in by_scheme]
    arrays = (
        array.tobytes() for column in (0, 1) for array in (p.candidates[column] for p in parts)
    )
    return json.dumps(scores).encode() + b"\n" + b"".join(arrays)
