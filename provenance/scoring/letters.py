"""The test of our own mark: did each word's first letter outrank those of its likely rivals?"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from provenance.evidence import Evidence
from provenance.flow import chunks
from provenance.marking.letter_values import LETTERS, key_table, rows_of
from provenance.schemes.arrays import HOST, Device
from provenance.schemes.hashes import split_mix
from provenance.schemes.key_formats import Key
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import UNMARKED, Parameters, Prediction
from provenance.schemes.streams import Ids
from provenance.scoring.interfaces import Conditions
from provenance.scoring.passage import Passage
from provenance.scoring.rivals import rivals_of
from provenance.scoring.rows import Rows, centred, picks_of, seed_of
from provenance.scoring.screen import Terms, screen
from provenance.scoring.significance import KEYS
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weighing import Weighing
from provenance.scoring.weights import first_uses
from provenance.scoring.words import WordFinder, Words

_TOKENS_AT_ONCE, _WORDS_AT_ONCE = 4096, 64
_SLIGHTEST_LIFT = 0.005
_SCREEN_LEVEL = 0.2
_DECOY_ROWS = 2**16


class LettersTest:
    candidates = 20
    """The most that vLLM gives by default, so that a server's p-values match local ones."""

    def __init__(
        self, key: Key, parameters: Parameters, vocabulary: Vocabulary, conditions: Conditions
    ) -> None:
        self._key, self._conditions, preset = bytes(key), conditions, parameters.preset
        self._finder = WordFinder(vocabulary, preset.margin or 0, preset.comment_margin or 0)
        self._weighing = Weighing(0, lambda distinct: float(KEYS) ** -distinct)

    def screen(self, subjects: Sequence[Sequence[Passage]]) -> Iterator[Evidence]:
        plain = functools.cache(_plain)
        subjects = [list(map(plain, subject)) for subject in subjects]
        least = self._weighing.min_attainable_p
        return screen(subjects, self._terms, _SCREEN_LEVEL, least, self._conditions)

    def run(
        self, subjects: Sequence[Sequence[Passage]], arrays: Device = HOST, by_token: bool = False
    ) -> Iterator[Evidence]:
        for some in chunks(subjects, _length, _TOKENS_AT_ONCE):
            for subject, rows in zip(some, self._rows(some), strict=True):
                yield self._weighing.evidence(list(map(_plain, subject)), rows, by_token)

    def _rows(self, subjects: list[Sequence[Passage]]) -> Iterator[Rows]:
        passages = list(itertools.chain.from_iterable(subjects))
        known = [it.prediction.top(self.candidates) for it in passages if it.prediction]
        words = self._finder.words(passages, Prediction.joined(known) if known else None)
        repeat_ids, seeds = self._repeat_ids(passages, words), list(map(seed_of, subjects))
        lengths = list(map(_length, subjects))
        positions, scores = self._scores(words, np.repeat(seeds, lengths)[words.positions])
        bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        for subject, seed, (start, stop) in zip(subjects, seeds, bounds, strict=True):
            own = slice(*positions.searchsorted([start, stop]))
            starts = itertools.accumulate((len(it.tokens) for it in subject[:-1]), initial=0)
            yield Rows(
                scores[own],
                repeat_ids[positions[own]],
                positions[own] - start,
                np.arange(own.stop - own.start),
                [[first] for first in starts],
                np.concatenate([it.weights for it in subject]),
                np.arange(stop - start),
                [repeat_ids[start:stop]],
                seed,
            )

    def _scores(self, words: Words, salts: Ids) -> tuple[Ids, Floats]:
        """The positions that tell, and [those, keys] of log likelihood ratios."""
        rivals, (multiplier, values) = rivals_of(words), self._table
        telling = np.flatnonzero(rivals.lifts() > _SLIGHTEST_LIFT)
        rows, decoys = rows_of(words.contexts, multiplier), _decoy_runs()
        picks, scores = picks_of(decoys, rows, salts), [np.zeros((0, KEYS), np.float32)]
        for start in range(0, len(telling), _WORDS_AT_ONCE):
            some = telling[start : start + _WORDS_AT_ONCE]
            by_key = decoys[picks[some]]
            by_key[:, :, 0] = values[rows[some]]
            actual = by_key[np.arange(len(some)), words.letters[some], None]
            scores.append(rivals.rows(some).log_ratios(by_key > actual))
        return words.positions[telling], centred(np.concatenate(scores))

    def _terms(self, passages: list[Passage]) -> Terms:
        words, (multiplier, values) = self._finder.words(passages, None), self._table
        repeat_ids = self._repeat_ids(passages, words)
        owners = np.repeat(np.arange(len(passages)), [len(it.tokens) for it in passages])
        weights = np.concatenate([it.weights for it in passages]) * first_uses(owners, [repeat_ids])
        actual = values[rows_of(words.contexts, multiplier), words.letters]
        return Terms(
            words.positions,
            weights[words.positions] * rivals_of(words).lifts() * 4,
            (((actual + 0.5) / 2**16 - 0.5) * math.sqrt(12)).astype(np.float32),
            repeat_ids,
            weights > 0,
        )

    def _repeat_ids(self, passages: list[Passage], words: Words) -> Ids:
        """[tokens]. Two contexts can share a row of the table, and then count as one."""
        labels = np.full(_length(passages), UNMARKED)
        labels[words.positions] = rows_of(words.contexts, self._table[0])
        return labels

    @functools.cached_property
    def _table(self) -> tuple[int, NDArray[np.uint16]]:
        multiplier, values = key_table(self._key)
        return multiplier, np.frombuffer(values, "<u2").reshape(-1, LETTERS)


def _plain(passage: Passage) -> Passage:
    """For the search. Every spelling has the same letters, so it need try only one."""
    return replace(passage, others=(), chance=1, prediction=None)


def _length(passages: Sequence[Passage]) -> int:
    return sum(len(passage.tokens) for passage in passages)


@functools.cache
def _decoy_runs() -> NDArray[np.uint16]:
    """[runs, letters, keys]"""
    drawn = split_mix(np.arange(LETTERS * _DECOY_ROWS, dtype=np.uint64)).astype(np.uint16)
    by_letter = drawn.reshape(LETTERS, -1)
    return np.lib.stride_tricks.sliding_window_view(by_letter, KEYS, axis=1).swapaxes(0, 1)
