"""The test of `cgz`: a search for the burn-in that seeds the rest, and an exact tail."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenance.schemes.cgz import CgzScheme
from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Flags, Ids
from provenance.schemes.tails import bounded, lattice_tail
from provenance.scoring.beginnings import beginnings_of
from provenance.scoring.passage import Passage
from provenance.scoring.positional import Outcome, PositionalTest, binned

_LONGEST_BURN_IN, _USUAL_BURN_IN = 160, 40
_HORIZONS = np.array([48, 128, 384])
"""In bits that tell. An edit loses all after it, so the first few are also tested alone."""
_NAT = 8
"""Scores are whole numbers of this many to a nat, so that a convolution gives their tail."""
_CERTAINTY, _GUESSED_BITS = 0.97, 3


class _Bits(NamedTuple):
    positions: Ids
    places: Ids
    is_one: Flags
    scores: Ids
    """[bits, bins]"""


class _Guess(NamedTuple):
    support: float
    prior: float
    rows: Ids
    scores: Ids


class BurnInTest(PositionalTest[CgzScheme]):
    def _outcome(self, subject: Sequence[Passage], by_token: bool) -> Outcome:
        """Two answers can share a seed, so a pool takes its best member and pays for them all."""
        bits = list(map(self._bits, subject))
        guesses = map(self._best_guess, subject, bits)
        best, own = max(zip(guesses, bits, strict=True), key=lambda pair: pair[0].support)
        tail = lattice_tail(own.scores[best.rows], int(best.scores.sum()))
        evidence = np.bincount(own.positions[best.rows], best.scores, len(subject[0].tokens))
        return Outcome(
            bounded(tail * len(subject) / best.prior),
            float(best.scores.sum() / _NAT),
            float(sum(it.scores.max(axis=1).sum() for it in bits) / _NAT),
            float(own.scores.var(axis=1).sum() / _NAT**2),
            (evidence / _NAT).astype(np.float32) if len(subject) == 1 else None,
        )

    def _bits(self, passage: Passage) -> _Bits:
        """Those at which the actual token parted from likely rivals."""
        choices, places = self._choices(passage), np.arange(self._scheme.bits)
        ids, weights = choices.ids, choices.weights[:, None] * np.ones(len(places))
        if choices.is_guessed:
            chances = np.broadcast_to(choices.shares, weights.shape)
            weights *= (places < _GUESSED_BITS) / 2**places
        else:
            masks = 2 ** np.arange(len(places) + 1) - 1
            agrees = (ids ^ ids[:, :1])[:, :, None] & masks == 0
            masses = (choices.shares[:, :, None] * agrees).sum(axis=1)
            chances = masses[:, 1:] / masses[:, :-1]
        rows, columns = np.nonzero((chances < _CERTAINTY) & (weights > 0))
        ratios = self._ratios(chances[rows, columns].clip(min=0.01), weights[rows, columns])
        scores = np.rint(_NAT * np.log(ratios)).astype(np.int64)
        return _Bits(choices.positions[rows], columns, ids[rows, 0] >> columns & 1 == 1, scores)

    def _best_guess(self, passage: Passage, bits: _Bits) -> _Guess:
        above, beginnings, odds, _ = beginnings_of(passage, self._vocabulary.tokenizer)
        tokens, ending_odds = above + passage.tokens, _ending_odds(passage, len(above))
        best = _Guess(-math.inf, 1, bits.positions[:0], bits.positions[:0])
        for beginning, prior in zip(beginnings, odds / odds.sum(), strict=True):
            rows = np.flatnonzero(bits.positions > beginning)[: _HORIZONS[-1]]
            if not len(rows):
                continue
            window = slice(len(above) + beginning, len(above) + beginning + _LONGEST_BURN_IN)
            seeds = self._scheme.seeds(tokens[window])[:, None]
            lengths = np.arange(1, len(seeds) + 1)
            steps = bits.positions[rows] - (beginning + lengths[:, None])
            uniforms = self._scheme.uniforms(seeds, steps.clip(min=0), bits.places[rows])
            merits = np.where(bits.is_one[rows], 1 - uniforms, uniforms)
            scores = binned(bits.scores[rows], merits) * (steps >= 0)

            horizons = np.unique(_HORIZONS.clip(max=len(rows)))
            priors = ending_odds[window] * np.exp(-lengths / _USUAL_BURN_IN)
            priors *= prior / priors.sum() / len(horizons)
            supports = np.log(priors)[:, None] + scores.cumsum(axis=1)[:, horizons - 1] / _NAT
            split, horizon = np.unravel_index(supports.argmax(), supports.shape)
            if (support := float(supports[split, horizon])) > best.support:
                used = np.flatnonzero(steps[split, : horizons[horizon]] >= 0)
                best = _Guess(support, float(priors[split]), rows[used], scores[split, used])
        return best


def _ending_odds(passage: Passage, above: int) -> Floats:
    """A burn-in is likeliest to end with a surprising token."""
    odds = np.full(above + len(passage.tokens), 0.5, dtype=np.float32)
    if passage.prediction:
        odds[above:] = 0.1 + (-passage.prediction.log_probabilities[:, 0]).clip(0, 3)
    return odds
