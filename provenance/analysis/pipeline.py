"""Keeping a scorer and the tests busy at the same time."""

import functools
import pickle
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

from provenance.analysis.tester import Readings, Results, Tester, Work
from provenance.analysis.watermark import Watermark
from provenance.analysis.workers import in_worker, worker_count, workers
from provenance.errors import ProvenanceError
from provenance.evidence import Mode, RequestContext, Subject
from provenance.flow import Result, ahead, chunks, in_order
from provenance.scoring.interfaces import Conditions, Scorer
from provenance.scoring.passage import Passage, TokenIds

_BYTES_TOKENISED, _BYTES_PREDICTED, _CANDIDATES_HELD = 2**16, 2**17, 2**24
"""At once. At worst each byte is a token, and takes a kilobyte until it is tested."""
_TOKENS_TESTED = 4096
_BYTES_WORTH_WORKERS = 2**17
_LEVEL_FOR_A_HALF = 0.04
"""A pool stops early if its more promising half has a higher p-value."""


class Pipeline:
    def __init__(
        self, watermarks: list[Watermark], scorer: Scorer | None, conditions: Conditions
    ) -> None:
        self._tester, self._scorer = Tester(watermarks, conditions), scorer
        self._recipe = pickle.dumps((watermarks, conditions))
        self._level_for_a_half = max(_LEVEL_FOR_A_HALF, conditions.lowest_level)

    def run(
        self, subjects: Sequence[Subject], mode: Mode, request: RequestContext
    ) -> Iterator[Results]:
        """While the scorer reads some subjects, the next are screened and the last are tested."""
        count = worker_count() if sum(map(_bytes, subjects)) > _BYTES_WORTH_WORKERS else 0
        pieces = chunks(enumerate(subjects), lambda pair: _bytes(pair[1]), _BYTES_TOKENISED)
        calls = ((dict(piece), mode) for piece in pieces)
        prepared = self._map(Tester.prepare, calls, count, request)
        if not self._scorer:
            yield from (work.settled for work in prepared)
            return

        def tested(ready: Iterable[Mapping[int, Readings]]) -> Iterator[Results]:
            assert self._scorer
            scorer = self._scorer
            calls = ((it, mode) if count else (it, mode, scorer.arrays) for it in ready)
            return self._map(Tester.test, calls, count, request)

        size = min(_BYTES_PREDICTED, _CANDIDATES_HELD // self._tester.candidates)
        for work in ahead(sum(some, Work()) for some in chunks(prepared, _size, size)):
            yield work.settled
            halves, going_on = work.halves, {}
            first = work.waiting | {index: half for index, (half, _) in halves.items()}
            for results in tested(self._ready(first, work.texts, request)):
                for index in halves.keys() & results.keys():
                    if min(it.p_value for it in results.pop(index)) > self._level_for_a_half:
                        results[index] = [it._replace(dismissed=True) for it in halves[index][1]]
                    else:
                        going_on[index] = work.waiting[index]
                yield results
            yield from tested(self._ready(going_on, work.texts, request))

    def _map(
        self,
        method: Callable[..., Result],
        calls: Iterable[Sequence[Any]],
        worker_count: int,
        request: RequestContext,
    ) -> Iterator[Result]:
        """A method of the tester, for each list of arguments."""
        if not worker_count:
            for arguments in calls:
                request.checkpoint()
                yield method(self._tester, *arguments)
            return
        work = functools.partial(in_worker, self._recipe, method)
        try:
            yield from in_order(workers(), work, calls, 2 * worker_count, request.checkpoint)
        except BrokenExecutor as error:
            workers.cache_clear()
            raise ProvenanceError("a worker process died, perhaps for lack of memory.") from error

    def _ready(
        self,
        subjects: Mapping[int, Readings],
        texts: Mapping[Passage, TokenIds],
        request: RequestContext,
    ) -> Iterator[dict[int, Readings]]:
        """Each subject, as soon as all of its passages have their predictions."""
        lacking = {at: {it for own, _ in ways for it in own} for at, ways in subjects.items()}
        needed_by: defaultdict[Passage, list[int]] = defaultdict(list)
        for index, ways in subjects.items():
            for passage in dict.fromkeys(it for own, _ in ways for it in own):
                needed_by[passage].append(index)
        for predicted in self._predicted(list(needed_by), texts, request):
            ready = []
            for passage, index in ((it, index) for it in predicted for index in needed_by[it]):
                lacking[index].remove(passage)
                ready += [] if lacking[index] else [(index, subjects[index])]
            yield from map(dict, chunks(ready, lambda it: _tokens(it[1]), _TOKENS_TESTED))

    def _predicted(
        self, passages: list[Passage], texts: Mapping[Passage, TokenIds], request: RequestContext
    ) -> Iterator[list[Passage]]:
        yield [it for it in passages if it.prediction]
        if not (self._scorer and (passages := [it for it in passages if not it.prediction])):
            return
        wanted = min(self._tester.candidates, self._scorer.most_candidates)
        for batch in self._scorer.predict([texts[it] for it in passages], wanted, request):
            for index, prediction in batch.items():
                passages[index].prediction = prediction
            yield [passages[index] for index in batch]


def _size(work: Work) -> int:
    return _bytes([passage.excerpt for passage in work.texts]) + len(work.settled)


def _tokens(readings: Readings) -> int:
    return sum(len(passage.tokens) for own, _ in readings for passage in own)


def _bytes(subject: Subject) -> int:
    return sum(len(excerpt.text.encode(errors="replace")) for excerpt in subject)
