"""Tokenising, screening, predicting and testing, for watermarks that share a scorer's pass."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from provenance.analysis.watermark import Watermark
from provenance.evidence import Evidence, Mode, RequestContext, Subject
from provenance.flow import ahead, chunks
from provenance.schemes.arrays import HOST
from provenance.scoring.interfaces import Conditions, Scorer
from provenance.scoring.passage import FEWEST_TOKENS, Passage, tokenise, with_context
from provenance.scoring.registry import TESTS
from provenance.scoring.vocabulary import Vocabulary

_BYTES_TOKENISED, _BYTES_PREDICTED, _CANDIDATES_HELD = 2**16, 2**17, 2**24
"""At once. At worst each byte is a token, and takes a kilobyte until it is tested."""
_LEVEL_FOR_A_HALF = 0.04
"""A pool stops early if its more promising half has a higher p-value."""
_WORD = re.compile(r"\w+|\S")
_RUN_OF_WORDS, _CHARACTERS_A_TOKEN = 4, 5
_MUCH_REPEATED = 0.3
_SHARE_WITHOUT_CONTEXT = 0.25
"""Of the false alarms."""

Results = dict[int, list[Evidence]]
"""By a subject's index, its evidence from each test."""


@dataclass
class _Work:
    """Subjects by their index, once they are tokenised and screened."""

    settled: Results = field(default_factory=dict)
    waiting: dict[int, list[Passage]] = field(default_factory=dict)
    """For the full test."""
    halves: dict[int, tuple[list[Passage], list[Evidence]]] = field(default_factory=dict)
    """For a pool that barely passed: the half to test first, and the screen's evidence."""

    @property
    def size(self) -> int:
        passages = {passage for own in self.waiting.values() for passage in own}
        return _bytes([passage.excerpt for passage in passages]) + len(self.settled)

    def __add__(self, other: "_Work") -> "_Work":
        return _Work(
            self.settled | other.settled, self.waiting | other.waiting, self.halves | other.halves
        )


class Pipeline:
    def __init__(
        self, watermarks: list[Watermark], scorer: Scorer | None, conditions: Conditions
    ) -> None:
        self._vocabulary, self._scorer = Vocabulary(watermarks[0].tokenizer), scorer
        self._context_tokens = max(watermark.context_tokens for watermark in watermarks)
        self._lowest_level = conditions.lowest_level
        self._level_for_a_half = max(_LEVEL_FOR_A_HALF, conditions.lowest_level)
        self._tests = []
        for it in watermarks:
            # Each watermark gets an equal share of the false alarms, and splits it among streams.
            own = conditions._replace(tries=conditions.tries * len(it.parameters))
            for parameters in it.parameters:
                test = TESTS[parameters.preset.test](it.key, parameters, self._vocabulary, own)
                self._tests.append((it.profile.name, own.tries, test))
        self._candidates = max(test.candidates for _, _, test in self._tests)

    def run(
        self, subjects: Sequence[Subject], mode: Mode, request: RequestContext
    ) -> Iterator[Results]:
        """While the scorer reads some of the subjects, the next are tokenised and screened."""
        pieces = chunks(enumerate(subjects), lambda pair: _bytes(pair[1]), _BYTES_TOKENISED)
        prepared = (self._prepared(dict(piece), mode, request) for piece in pieces)
        size = min(_BYTES_PREDICTED, _CANDIDATES_HELD // self._candidates) if self._scorer else 0
        for work in ahead(
            sum(some, _Work()) for some in chunks(prepared, lambda it: it.size, size)
        ):
            yield work.settled
            halves, going_on = work.halves, {}
            first = work.waiting | {index: half for index, (half, _) in halves.items()}
            for results in self._tested(first, mode == Mode.BY_TOKEN, request):
                for index in halves.keys() & results.keys():
                    if min(it.p_value for it in results.pop(index)) > self._level_for_a_half:
                        results[index] = [it._replace(dismissed=True) for it in halves[index][1]]
                    else:
                        going_on[index] = work.waiting[index]
                yield results
            yield from self._tested(going_on, False, request)

    def _prepared(
        self, subjects: Mapping[int, Subject], mode: Mode, request: RequestContext
    ) -> _Work:
        request.checkpoint()
        excerpts = list(dict.fromkeys(it for subject in subjects.values() for it in subject))
        passages = dict(zip(excerpts, tokenise(excerpts, self._vocabulary.tokenizer), strict=True))
        work = _Work()
        for index, subject in subjects.items():
            own = [passages[excerpt] for excerpt in dict.fromkeys(subject)]
            if long_enough := [passage for passage in own if passage.tested >= FEWEST_TOKENS]:
                work.waiting[index] = long_enough
            else:
                too_short = Evidence(1.0, 0.0, own[0].tested, 1.0)
                work.settled[index] = self._named([too_short] * len(self._tests))
        if work.waiting and mode in (Mode.SCREEN, Mode.SCREEN_FIRST):
            self._screen(work, is_final=mode == Mode.SCREEN)
        return work

    def _screen(self, work: _Work, is_final: bool) -> None:
        members = ((it,) for own in work.waiting.values() for it in own if self._scorer)
        screened = list(dict.fromkeys([*map(tuple, work.waiting.values()), *members]))
        by_test = [test.screen(screened) for _, _, test in self._tests]
        rough = {own: self._named(found) for own, *found in zip(screened, *by_test, strict=True)}
        for index, own in list(work.waiting.items()):
            found = rough[tuple(own)]
            if is_final or all(evidence.dismissed for evidence in found):
                work.settled[index] = found
                del work.waiting[index]
            elif self._scorer and min(evidence.p_value for evidence in found) > self._lowest_level:
                half = _better_half({it: min(rough[it,], key=lambda it: it.rank) for it in own})
                if len(half) < len(own):
                    work.halves[index] = half, found

    def _tested(
        self, subjects: Mapping[int, list[Passage]], by_token: bool, request: RequestContext
    ) -> Iterator[Results]:
        """Each subject is tested as soon as all of its passages have their predictions."""
        bare = functools.cache(self._without_repeated_context)
        readings = {index: _readings(own, list(map(bare, own))) for index, own in subjects.items()}
        lacking = {at: {it for own, _ in ways for it in own} for at, ways in readings.items()}
        needed_by: defaultdict[Passage, list[int]] = defaultdict(list)
        for index, ways in readings.items():
            for passage in dict.fromkeys(it for own, _ in ways for it in own):
                needed_by[passage].append(index)

        for predicted in self._predicted(list(needed_by), request):
            ready = []
            for passage, index in ((it, index) for it in predicted for index in needed_by[it]):
                lacking[index].remove(passage)
                ready += [] if lacking[index] else [(index, *way) for way in readings[index]]
            arrays = self._scorer.arrays if self._scorer else HOST
            tested = [own for _, own, _ in ready]
            by_test = [test.run(tested, arrays, by_token) for _, _, test in self._tests]
            results: Results = {}
            for (index, _, share), *found in zip(ready, *by_test, strict=True):
                request.checkpoint()
                results.setdefault(index, []).extend(self._named(found, 1 / share))
            yield results

    def _predicted(
        self, passages: list[Passage], request: RequestContext
    ) -> Iterator[list[Passage]]:
        yield [it for it in passages if it.prediction or not self._scorer]
        if not (self._scorer and (passages := [it for it in passages if not it.prediction])):
            return
        texts = with_context(passages, self._vocabulary.tokenizer, self._context_tokens)
        wanted = min(self._candidates, self._scorer.most_candidates)
        for batch in self._scorer.predict(texts, wanted, request):
            for index, prediction in batch.items():
                passages[index].prediction = prediction
            yield [passages[index] for index in batch]

    def _named(self, by_test: Iterable[Evidence], price: float = 1) -> list[Evidence]:
        return [
            evidence.bonferroni(tries * price)._replace(
                watermark=name, min_attainable_p=min(1.0, evidence.min_attainable_p * tries * price)
            )
            for (name, tries, _), evidence in zip(self._tests, by_test, strict=True)
        ]

    def _without_repeated_context(self, passage: Passage) -> Passage:
        """Itself, unless much of its text is also in what the scorer would read above it."""
        excerpt, characters = passage.excerpt, self._context_tokens * _CHARACTERS_A_TOKEN
        own = _runs(excerpt.text) if characters else set()
        if not own or len(own & _runs(excerpt.above[-characters:])) <= _MUCH_REPEATED * len(own):
            return passage
        return replace(passage, excerpt=excerpt._replace(above=f"\n{excerpt.indentation}"))


def _better_half(rough: Mapping[Passage, Evidence]) -> list[Passage]:
    """Those that passed the screen, and the best of the rest up to half the tokens."""
    missing, chosen = sum(evidence.tokens for evidence in rough.values()) / 2, set()
    for passage in sorted(rough, key=lambda it: (rough[it].dismissed, -rough[it].score)):
        if missing > 0 or not rough[passage].dismissed:
            chosen.add(passage)
            missing -= rough[passage].tokens
    return [passage for passage in rough if passage in chosen]


def _readings(subject: list[Passage], bare: list[Passage]) -> list[tuple[list[Passage], float]]:
    """The ways to give a subject to the scorer, each with its share of the false alarms.

    The scorer foresees whatever it has just read, which then gets no weight. That is right if the
    assistant copied from above, and hides the mark if the copy came later. So both are tested.
    """
    repeating = (it for it, other in zip(subject, bare, strict=True) if it is not other)
    affected, total = (sum(len(it.text) for it in some) for some in (repeating, subject))
    if affected <= _MUCH_REPEATED * total:
        return [(subject, 1)]
    return [(subject, 1 - _SHARE_WITHOUT_CONTEXT), (bare, _SHARE_WITHOUT_CONTEXT)]


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text)
    return set(zip(*(words[start:] for start in range(_RUN_OF_WORDS)), strict=False))


def _bytes(subject: Subject) -> int:
    return sum(len(excerpt.text.encode(errors="replace")) for excerpt in subject)
