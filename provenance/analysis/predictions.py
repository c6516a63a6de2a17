"""The scorer's view of passages. It is kept, so that a pool costs no second pass of the model."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.analysis.scorers import Scorer
from provenance.cache import Cache
from provenance.evidence import Caller
from provenance.schemes.scheme import Candidates, Scheme
from provenance.scoring.passage import Passage

_FAINTEST = -12.0


class Prediction(NamedTuple):
    candidates: Candidates
    paper_scores: list[float | None]
    """For each scheme."""


class Predictor:
    def __init__(
        self,
        scorer: Callable[[Caller], Scorer],
        schemes: Sequence[Scheme],
        cache: Cache,
        secret: bytes,
    ) -> None:
        self._scorer, self._schemes, self._cache, self._secret = scorer, schemes, cache, secret
        self._rivals = max(scheme.rivals for scheme in schemes)

    def predict(
        self, passages: Sequence[Passage], caller: Caller
    ) -> Iterator[tuple[int, Prediction]]:
        copies: defaultdict[bytes, list[int]] = defaultdict(list)
        for index, passage in enumerate(passages):
            copies[self._secret + json.dumps([passage.context, passage.tokens]).encode()] += [index]
        for secret, stored in self._cache.unseal(list(copies)).items():
            yield from ((index, self._decoded(stored)) for index in copies.pop(secret))
        secrets = list(copies)
        for number, stored in self._run([passages[copies[it][0]] for it in secrets], caller):
            self._cache.seal(secrets[number], stored)
            yield from ((index, self._decoded(stored)) for index in copies[secrets[number]])

    def _run(self, passages: list[Passage], caller: Caller) -> Iterator[tuple[int, bytes]]:
        if not passages:
            return
        wanted = max(scheme.candidates_for_score for scheme in self._schemes)
        parts: defaultdict[int, dict[int, Prediction]] = defaultdict(dict)
        scorer = self._scorer(caller)
        for window, found in scorer.predict(passages, caller.checkpoint, max(wanted, self._rivals)):
            passage, done = passages[window.passage], parts[window.passage]
            rows = slice(window.offset, window.offset + window.scored)
            scores = [s.paper_score(passage.contexts(s.width)[rows], found) for s in self._schemes]
            done[window.offset] = Prediction(_compact(found.top(self._rivals)), scores)
            if sum(len(part.candidates.ids) for part in done.values()) == len(passage.tokens):
                yield window.passage, _encoded([done[offset] for offset in sorted(done)])
                del parts[window.passage]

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
