"""The places in some passages where the `letters` rule may have chosen, and what is known of each.

Nothing here depends on the key.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from provenance.marking import zones
from provenance.marking.letter_values import CONTEXT_BITS, LETTER_BITS, LETTERS, contexts
from provenance.marking.token_texts import word_of
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Prediction
from provenance.schemes.streams import Ids
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.vocabulary import Kind, Vocabulary
from provenance.scoring.weights import features, guessed_weights

_FAINTEST = -10.0
_FULL_CONTEXT = 2 ** (CONTEXT_BITS - LETTER_BITS)


class Words(NamedTuple):
    """Tokens that have a letter, and a whole context before them."""

    positions: Ids
    """Among the passages' tokens, end to end."""
    contexts: Ids
    letters: Ids
    """From 0 for a."""
    zones: Ids
    features: Floats
    """[words, features], each about as large as 1."""
    gaps: Floats | None
    """[words, letters]: how far below its likeliest letter the scorer puts each, in nats."""


class WordFinder:
    def __init__(self, vocabulary: Vocabulary, margin: float, comment_margin: float) -> None:
        self._vocabulary = vocabulary
        self._margins = np.array([margin, comment_margin, 0])  # By zone.
        self._moves = functools.cache(self._moves_of)

    def words(self, passages: Sequence[Passage], predictions: Prediction | None) -> Words:
        tokens, _, owners, _ = Positions.of(passages, 1)
        found = np.concatenate(list(map(_contexts, passages)))
        in_zone = np.concatenate(list(map(self._zones, passages)))
        letters = self._vocabulary.words(tokens)[1]
        at = np.flatnonzero((letters > 0) & (found >= _FULL_CONTEXT) & (self._margins[in_zone] > 0))

        cells = features(tokens, owners, self._vocabulary)
        (kinds, echoes), echoes_before = cells["kind, echo"], cells["echo before, echo"][0]
        is_prose, margins = in_zone == zones.Zone.PROSE, self._margins[in_zone].clip(max=6)
        columns = [
            is_prose,
            margins * ~is_prose,
            margins * is_prose / 4,
            4 * guessed_weights(tokens, owners, self._vocabulary),
            kinds == Kind.PIECE,
            kinds == Kind.KEYWORD,
            cells["kind before, kind"][0] == Kind.BREAK,
            cells["kind before, kind"][0] == Kind.COMMENT,
            echoes > 0,
            echoes / 2,
            echoes_before / 2,
        ]
        columns, gaps = [column[at] for column in columns], None
        if predictions:
            gaps, more = self._views(predictions.rows(at), letters[at] - 1)
            columns += more
        known = np.stack(columns, axis=1).astype(np.float32)
        return Words(at, found[at], letters[at] - 1, in_zone[at], known, gaps)

    def _views(self, prediction: Prediction, actual: Ids) -> tuple[Floats, list[Floats]]:
        """Rivals that share a letter share a value, so the scorer's chances are summed by it."""
        leads, letters = self._vocabulary.words(prediction.ids)
        logs, words = prediction.log_probabilities, np.arange(len(actual))
        chances = np.exp(logs) * (leads == leads[:, :1])
        cells = words[:, None] * (LETTERS + 1) + letters
        sums = np.bincount(cells.ravel(), chances.ravel(), len(words) * (LETTERS + 1))
        by_letter = sums.reshape(-1, LETTERS + 1)[:, 1:] + 1e-12
        gaps = np.log(by_letter / by_letter.max(axis=1, keepdims=True)).clip(min=_FAINTEST)
        shares = by_letter / by_letter.sum(axis=1, keepdims=True)
        return gaps.astype(np.float32), [
            gaps[words, actual] / 3,
            np.sort(gaps, axis=1)[:, -2] / 4,
            -(shares * np.log(shares)).sum(axis=1),
            logs[:, 0].clip(min=_FAINTEST) / 3,
            by_letter.sum(axis=1),
        ]

    def _zones(self, passage: Passage) -> Ids:
        state, found = zones.START, []
        for to_letter, to_end in map(self._moves, passage.tokens):
            found.append(zones.ZONES[to_letter[state]])
            state = to_end[state]
        return np.array(found, dtype=np.int64)

    def _moves_of(self, id: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
        word = word_of(text := self._vocabulary.text(id))
        return zones.moves(word.lead if word else ""), zones.moves(text)


def _contexts(passage: Passage) -> Ids:
    offsets, found = np.array([(0, 0), *contexts(passage.text)], dtype=np.int64).T
    return found[offsets.searchsorted(passage.starts, side="right") - 1]
