"""What the tests of marks that are keyed on position have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from provenance.evidence import Evidence
from provenance.schemes.arrays import HOST, Device
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Scheme
from provenance.schemes.streams import Ids
from provenance.scoring.interfaces import ALONE, Conditions
from provenance.scoring.passage import Passage
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weights import guessed_weights, predicted_weights

SchemeType = TypeVar("SchemeType", bound=Scheme)

BINS = 64
GUESSED_PROBABILITY = 0.3
"""Of a token that was a free choice, where there is no scorer to ask."""
_CERTAINTY, _SLIGHTEST_WEIGHT, _UNMARKED_SHARE = 0.98, 0.1, 0.05
_MIDDLES = (np.arange(BINS) + 0.5) / BINS


class Choices(NamedTuple):
    """The tokens of a passage at which the assistant may have had a choice."""

    positions: Ids
    ids: Ids
    shares: Floats
    """Those two are [positions, candidates]. Without a scorer, the actual token stands alone."""
    weights: Floats

    @property
    def is_guessed(self) -> bool:
        return self.ids.shape[1] == 1


class Outcome(NamedTuple):
    p_value: float
    score: float
    """The log of a likelihood ratio."""
    most: float
    """What the score could be at best."""
    variance: float
    """Of the score of one alignment, over keys."""
    by_token: Floats | None
    """For a single passage, if it was asked for or looks marked."""


class PositionalTest(ABC, Generic[SchemeType]):
    def __init__(
        self, scheme: SchemeType, vocabulary: Vocabulary, conditions: Conditions = ALONE
    ) -> None:
        self._scheme, self._vocabulary, self._conditions = scheme, vocabulary, conditions
        self.candidates = scheme.candidates

    def screen(self, subjects: Sequence[Sequence[Passage]]) -> Iterator[Evidence]:
        """It dismisses nothing: without a scorer, the search would hide too many marks."""
        return self.run(subjects)

    def run(
        self, subjects: Sequence[Sequence[Passage]], arrays: Device = HOST, by_token: bool = False
    ) -> Iterator[Evidence]:
        for subject in subjects:
            found, first = self._outcome(subject, by_token), subject[0]
            evidence = Evidence(
                found.p_value,
                found.score,
                sum(it.tested for it in subject),
                min(math.exp(-min(found.most, 600)), found.p_value),
                last_line=first.lines - 1 if len(subject) == 1 else 0,
                strength=math.sqrt(found.variance),
            )
            if found.by_token is not None:
                start, last = _strongest_lines(first, found.by_token)
                pairs = list(zip(first.starts, found.by_token.tolist(), strict=True))
                evidence = evidence._replace(
                    first_line=start, last_line=last, by_token=pairs if by_token else None
                )
            yield evidence

    @abstractmethod
    def _outcome(self, subject: Sequence[Passage], by_token: bool) -> Outcome: ...

    def _choices(self, passage: Passage) -> Choices:
        if passage.prediction:
            top = passage.prediction.top(self.candidates)
            ids, shares = top.ids, top.probabilities(self._scheme.temperature)
            weights = predicted_weights(passage).clip(max=1) * (shares[:, 0] < _CERTAINTY)
        else:
            tokens = np.array(passage.tokens, dtype=np.int64)
            ids, shares = (
                tokens[:, None],
                np.full((len(tokens), 1), GUESSED_PROBABILITY, np.float32),
            )
            weights = guessed_weights(tokens, np.zeros_like(tokens), self._vocabulary)
        weights = weights * passage.weights
        kept = np.flatnonzero(weights > _SLIGHTEST_WEIGHT)
        return Choices(kept, ids[kept], shares[kept], weights[kept])

    def _ratios(self, probabilities: np.ndarray, weights: np.ndarray) -> Floats:
        """[choices, bins]: the likelihood ratio of a merit in each bin. Each row has mean 1.

        A mark leaves a merit above 1 - p. That step is blurred by the scorer's error.
        """
        odds = (probabilities / (1 - probabilities))[:, None] * (_MIDDLES / (1 - _MIDDLES))
        steps = 1 / (1 + odds ** (-1 / self._scheme.scorer_error))
        mixed = steps / steps.mean(axis=1, keepdims=True) * (1 - _UNMARKED_SHARE) + _UNMARKED_SHARE
        ratios = mixed ** weights[:, None]
        return (ratios / ratios.mean(axis=1, keepdims=True)).astype(np.float32)


def binned(table: np.ndarray, merits: np.ndarray) -> np.ndarray:
    """From [choices, bins] and [..., choices], each merit's entry."""
    return table[np.arange(len(table)), (merits * BINS).astype(np.int64).clip(0, BINS - 1)]


def _strongest_lines(passage: Passage, by_token: Floats) -> tuple[int, int]:
    """The run with the largest sum, and the lines without evidence on both sides of it."""
    sums = np.concatenate([[0], by_token.cumsum(dtype=np.float64)])[passage.line_starts]
    gains = sums - np.minimum.accumulate(sums)
    stop = len(gains) - 1 - int(gains[::-1].argmax())
    start = int(sums[: max(stop, 1)].argmin())
    return start, max(stop - 1, start)
