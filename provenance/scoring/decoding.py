"""The test of `prc`: soft decoding, as a sum over every codeword and every beginning.

Only the pad is taken as random. Each piece of the subject may be another answer, with a codeword
of its own, or unmarked.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.schemes.prc import LENGTH, NOISE, PrcScheme
from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Ids
from provenance.scoring.beginnings import beginnings_of
from provenance.scoring.passage import Passage
from provenance.scoring.positional import Outcome, PositionalTest
from provenance.scoring.ranking import ranked_p_value
from provenance.scoring.rows import seed_of
from provenance.scoring.significance import log_sum

_TRUST, _GUESSED_LEANING = 0.9, 0.7
_LATER_BLOCKS = 3
_EITHER = math.log(0.5)
_DECOYS_AT_ONCE = 64
_WORTH_A_BOUND = 6


class _Piece(NamedTuple):
    starts: Ids
    """[guesses]: where in the passage the codeword starts."""
    log_priors: Floats
    leanings: Floats
    """[guesses, length]: a bit of sign x has the likelihood ratio 1 + x * this."""


class DecodingTest(PositionalTest[PrcScheme]):
    def _outcome(self, subject: Sequence[Passage], by_token: bool) -> Outcome:
        leanings = list(map(self._leanings, subject))
        pieces = [it for pair in zip(subject, leanings, strict=True) for it in self._pieces(*pair)]
        chance = np.random.default_rng(seed_of(subject))

        def scores(pads: Floats) -> np.ndarray:
            supports = (self._supports(it, pads).reshape(len(pads), -1).T for it in pieces)
            return sum(map(_marked_or_not, supports), np.zeros(len(pads)))

        def decoy_scores(count: int) -> np.ndarray:
            return scores(chance.choice(np.array([-1, 1], dtype=np.float32), (count, LENGTH)))

        [score] = scores(self._scheme.pad[None]).tolist()
        log_ratio = self._fair_log_ratio(pieces) if score > _WORTH_A_BOUND else 0
        p_value = ranked_p_value(log_ratio, score, decoy_scores, _DECOYS_AT_ONCE)
        sizes = abs(np.concatenate(leanings))
        return Outcome(
            p_value,
            score,
            float(np.log1p(sizes).sum()),
            float((np.arctanh(sizes) ** 2).sum()),
            self._by_token(pieces, len(sizes)) if len(subject) == 1 else None,
        )

    def _leanings(self, passage: Passage) -> Floats:
        """[tokens]"""
        choices, leanings = self._choices(passage), np.zeros(len(passage.tokens), np.float32)
        if choices.is_guessed:
            found = _GUESSED_LEANING * self._scheme.halves(choices.ids)
        else:
            found = _TRUST * self._scheme.leanings(choices.ids, choices.shares)
        leanings[choices.positions] = found[:, 0] * choices.weights * (1 - 2 * NOISE)
        return leanings

    def _pieces(self, passage: Passage, leanings: Floats) -> Iterator[_Piece]:
        _, beginnings, odds, definitions = beginnings_of(passage, self._vocabulary.tokenizer)
        blocks = np.arange(_LATER_BLOCKS + 1)[:, None]
        starts, odds = (beginnings + LENGTH * blocks).ravel(), (odds / 2**blocks).ravel()
        for first, end in itertools.pairwise([0, *definitions, len(leanings)]):
            for own in np.array_split(np.arange(first, end), -(-(end - first) // LENGTH)):
                reach = np.flatnonzero((own[0] - LENGTH < starts) & (starts <= own[-1]))
                places = starts[reach, None] + np.arange(LENGTH)
                is_own = (own[0] <= places) & (places <= own[-1])
                if (found := leanings.take(places, mode="clip") * is_own).any():
                    priors = odds[reach] / odds[reach].sum() / len(self._scheme.codewords)
                    yield _Piece(starts[reach], np.log(priors, dtype=np.float32), found)

    def _supports(self, piece: _Piece, pads: Floats) -> Floats:
        """[pads, guesses, messages]: the log of a prior times a likelihood ratio."""
        even = piece.log_priors + np.log1p(-(piece.leanings**2)).sum(axis=1) / 2
        odd = pads[:, None] * np.arctanh(piece.leanings)
        return even[:, None] + odd @ self._scheme.codewords.T

    def _fair_log_ratio(self, pieces: list[_Piece]) -> float:
        """Pieces share the pad, so the product of their ratios need not have mean 1.

        The pad is revealed a bit at a time, and each bit's gain is divided by its mean over both
        signs. That does have mean 1.
        """
        signs, gains = self._scheme.codewords * self._scheme.pad, np.zeros((2, LENGTH))
        for piece in pieces:
            so_far = np.full(LENGTH, -np.inf)
            for log_prior, leanings in zip(piece.log_priors, piece.leanings, strict=True):
                logs = log_prior + np.log1p(signs * leanings).cumsum(axis=1, dtype=np.float64)
                so_far = np.logaddexp(so_far, log_sum(logs))
            steps = np.diff(_marked_or_not(so_far[None]), prepend=0)
            gains += steps, np.log(2 - np.exp(steps))
        return float((gains[0] - np.logaddexp(*gains) - _EITHER).sum())

    def _by_token(self, pieces: list[_Piece], tokens: int) -> Floats:
        """Under each piece's likeliest codeword, in step with the chance of that."""
        evidence, pad = np.zeros(tokens, dtype=np.float32), self._scheme.pad
        for piece in pieces:
            [supports] = self._supports(piece, pad[None])
            guess, message = np.unravel_index(supports.argmax(), supports.shape)
            chance = math.exp(supports.max() + _EITHER - _marked_or_not(supports.reshape(-1, 1))[0])
            logs = np.log1p(piece.leanings[guess] * pad * self._scheme.codewords[message])
            evidence[piece.starts[guess] + np.flatnonzero(logs)] = chance * logs[logs != 0]
        return evidence


def _marked_or_not(supports: np.ndarray) -> np.ndarray:
    """The log ratio of a piece that has an even chance of a mark, summed over the first axis."""
    return np.logaddexp(log_sum(supports), 0) + _EITHER
