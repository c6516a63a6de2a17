"""All that is not the model: tokenising, the screen and the tests. Any process can do it."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

from provenance.analysis.watermark import Watermark
from provenance.evidence import Evidence, Mode, Subject
from provenance.schemes.arrays import HOST, Device
from provenance.scoring.interfaces import Conditions
from provenance.scoring.passage import FEWEST_TOKENS, Passage, TokenIds, tokenise, with_context
from provenance.scoring.registry import TESTS
from provenance.scoring.vocabulary import Vocabulary

_WORD = re.compile(r"\w+|\S")
_RUN_OF_WORDS, _CHARACTERS_A_TOKEN = 4, 5
_MUCH_REPEATED = 0.5
_FAINTEST = 0.995
_SHARE_WITHOUT_CONTEXT = 0.25
"""Of the false alarms."""

Results = dict[int, list[Evidence]]
"""By a subject's index, its evidence from each test."""
Readings = list[tuple[list[Passage], float]]
"""The ways to give a subject to the scorer, each with its share of the false alarms."""
_Halves = dict[int, tuple[list[Passage], list[Evidence]]]


@dataclass
class Work:
    """Subjects by their index, once they are tokenised and screened."""

    settled: Results = field(default_factory=dict)
    waiting: dict[int, Readings] = field(default_factory=dict)
    """For the scorer."""
    halves: dict[int, tuple[Readings, list[Evidence]]] = field(default_factory=dict)
    """For a pool that barely passed: the half to test first, and the screen's evidence."""
    texts: dict[Passage, TokenIds] = field(default_factory=dict)

    def __add__(self, other: "Work") -> "Work":
        return Work(*(own | vars(other)[name] for name, own in vars(self).items()))


class Tester:
    """For watermarks that share their tokens and a scorer's predictions."""

    def __init__(self, watermarks: list[Watermark], conditions: Conditions) -> None:
        self._vocabulary, self._conditions = Vocabulary(watermarks[0].tokenizer), conditions
        self._context_tokens = max(watermark.context_tokens for watermark in watermarks)
        self._reads_far = any(it.profile.preset.reads_far for it in watermarks)
        self._tests = []
        for it in watermarks:
            # Each watermark gets an equal share of the false alarms, and splits it among streams.
            own = conditions._replace(tries=conditions.tries * len(it.parameters))
            for parameters in it.parameters:
                test = TESTS[parameters.preset.test](it.key, parameters, self._vocabulary, own)
                self._tests.append((it.profile.name, own.tries, test))
        self.candidates = max(test.candidates for _, _, test in self._tests)

    def prepare(self, subjects: Mapping[int, Subject], mode: Mode) -> Work:
        """It settles all that needs no scorer."""
        tokenizer, work, left = self._vocabulary.tokenizer, Work(), {}
        excerpts = list(dict.fromkeys(it for subject in subjects.values() for it in subject))
        trimmed = (
            excerpts
            if self._reads_far
            else [it._replace(above=it.above[-it.near :]) for it in excerpts]
        )
        passages = dict(zip(excerpts, tokenise(trimmed, tokenizer), strict=True))
        for index, subject in subjects.items():
            own = [passages[excerpt] for excerpt in dict.fromkeys(subject)]
            if long_enough := [passage for passage in own if passage.tested >= FEWEST_TOKENS]:
                left[index] = long_enough
            else:
                too_short = Evidence(1.0, 0.0, own[0].tested, 1.0)
                work.settled[index] = self._named([too_short] * len(self._tests))
        halves: _Halves = {}
        if left and mode in (Mode.SCREEN, Mode.SCREEN_FIRST):
            settled, halves = self._screen(left, is_final=mode == Mode.SCREEN)
            work.settled |= settled
            left = {index: own for index, own in left.items() if index not in settled}

        distinct = dict.fromkeys(it for own in left.values() for it in own)
        bare = {passage: self._without_repeated_context(passage) for passage in distinct}
        waiting = {index: _readings(own, bare) for index, own in left.items()}
        if not self._conditions.has_scorer:
            return Work(work.settled | self.test(waiting, mode))
        read = list(dict.fromkeys([*bare, *bare.values()]))
        return Work(
            work.settled,
            waiting,
            {index: (_readings(half, bare), found) for index, (half, found) in halves.items()},
            dict(zip(read, with_context(read, tokenizer, self._context_tokens), strict=True)),
        )

    def test(self, subjects: Mapping[int, Readings], mode: Mode, arrays: Device = HOST) -> Results:
        ways = [(index, *way) for index, readings in subjects.items() for way in readings]
        tested, by_token = [own for _, own, _ in ways], mode == Mode.BY_TOKEN
        by_test = [test.run(tested, arrays, by_token) for _, _, test in self._tests]
        results: Results = {}
        for (index, _, share), *found in zip(ways, *by_test, strict=True):
            results.setdefault(index, []).extend(self._named(found, 1 / share))
        return results

    def _screen(
        self, subjects: Mapping[int, list[Passage]], is_final: bool
    ) -> tuple[Results, _Halves]:
        """What it settles, and the halves of pools that barely pass."""
        has_scorer, sure = self._conditions.has_scorer, self._conditions.lowest_level
        members = ((it,) for own in subjects.values() for it in own if has_scorer)
        screened = list(dict.fromkeys([*map(tuple, subjects.values()), *members]))
        by_test = [test.screen(screened) for _, _, test in self._tests]
        rough = {own: self._named(found) for own, *found in zip(screened, *by_test, strict=True)}
        settled, halves = {}, {}
        for index, own in subjects.items():
            found = rough[tuple(own)]
            if is_final or all(evidence.dismissed for evidence in found):
                settled[index] = found
            elif has_scorer and min(evidence.p_value for evidence in found) > sure:
                half = _better_half({it: min(rough[it,], key=lambda it: it.rank) for it in own})
                if len(half) < len(own):
                    halves[index] = half, found
        return settled, halves

    def _named(self, by_test: Iterable[Evidence], price: float = 1) -> list[Evidence]:
        return [
            evidence.bonferroni(tries * price)._replace(
                watermark=name,
                min_attainable_p=min(1.0, evidence.min_attainable_p * tries * price),
                z_score=_z_score(evidence.p_value, tries),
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


def _z_score(p_value: float, tries: int) -> float:
    """As the best of this many independent tests."""
    best = -math.expm1(tries * math.log1p(-min(p_value, _FAINTEST)))
    return -NormalDist().inv_cdf(min(max(best, 1e-300), _FAINTEST))


def _better_half(rough: Mapping[Passage, Evidence]) -> list[Passage]:
    """Those that passed the screen, and the best of the rest up to half the tokens."""
    missing, chosen = sum(evidence.tokens for evidence in rough.values()) / 2, set()
    for passage in sorted(rough, key=lambda it: (rough[it].dismissed, -rough[it].score)):
        if missing > 0 or not rough[passage].dismissed:
            chosen.add(passage)
            missing -= rough[passage].tokens
    return [passage for passage in rough if passage in chosen]


def _readings(subject: list[Passage], bare_of: Mapping[Passage, Passage]) -> Readings:
    """The scorer foresees whatever it has just read, which then gets no weight.

    That is right if the assistant copied from above, and hides the mark if the copy came later.
    So both are tested.
    """
    bare = [bare_of[passage] for passage in subject]
    repeating = (it for it, other in zip(subject, bare, strict=True) if it is not other)
    affected, total = (sum(len(it.text) for it in some) for some in (repeating, subject))
    if affected <= _MUCH_REPEATED * total:
        return [(subject, 1)]
    return [(subject, 1 - _SHARE_WITHOUT_CONTEXT), (bare, _SHARE_WITHOUT_CONTEXT)]


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text)
    return set(zip(*(words[start:] for start in range(_RUN_OF_WORDS)), strict=False))
