"""Which letters the `letters` rule is likely to have had to choose from, at each word.

A small network judges that without the key. Its tables are in `rivals.json`, which
`benchmarks/fit_rivals.py` writes. They affect how much is found, and never a p-value's truth.
"""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from provenance.marking.letter_values import LETTERS
from provenance.schemes.arrays import Array, beside, floats, library
from provenance.scoring.words import Words

TABLES_FILE = Path(__file__).with_suffix(".json")
_SUREST = 0.97
_LEAST_UNMARKED = 0.05
"""So that one edited word cannot sink a function."""
_POINTS, _WEIGHTS = (it.astype(np.float32) / 2 for it in np.polynomial.legendre.leggauss(8))


class Rivals(NamedTuple):
    """In numpy, or in torch while the tables are fitted."""

    chances: Array
    """[words, letters]: that each was a rival of the actual letter, if the rule chose."""
    unmarked: Array
    """[words]: the chance that it did not."""

    def rows(self, chosen: Array) -> "Rivals":
        return Rivals(self.chances[chosen], self.unmarked[chosen])

    def log_ratios(self, is_higher: Array) -> Array:
        """[words, keys], given [words, letters, keys] of which letters outrank the actual one."""
        xp = library(self.chances)
        none_is = (xp.log1p(-self.chances)[:, None] @ floats(is_higher))[:, 0]
        marked = (1 - self.unmarked) / self._wins()[0]
        return xp.log(self.unmarked[:, None] + marked[:, None] * xp.exp(none_is))

    def lifts(self) -> Array:
        """[words]: how far above a half the actual letter's value is expected to be."""
        wins, of_value = self._wins()
        return (1 - self.unmarked) * of_value / wins

    def _wins(self) -> tuple[Array, Array]:
        """The chance of outranking all rivals under a random key, and that times value - 1/2."""
        points, weights = (beside(self.chances, it) for it in (_POINTS, _WEIGHTS))
        at_points = (1 - self.chances[:, :, None] * (0.5 - points)).prod(axis=1)
        return at_points @ weights, at_points @ (weights * points)


def rivals_of(words: Words, tables: Mapping[str, Array] | None = None) -> Rivals:
    tables = tables or _tables()["without scorer" if words.gaps is None else "with scorer"]
    xp = library(words.features)
    hidden = xp.tanh(words.features @ tables["hidden"] + tables["hidden bias"])
    outputs = hidden @ tables["output"] + words.features @ tables["direct"] + tables["bias"]
    logits = outputs[:, :1] + tables["zone, letter"][words.zones]
    if words.gaps is not None:
        logits = logits + xp.exp(outputs[:, 1:2].clip(max=2)) * words.gaps
    is_other = beside(logits, np.arange(LETTERS)) != words.letters[:, None]
    unmarked = _LEAST_UNMARKED + (1 - _LEAST_UNMARKED) * _logistic(outputs[:, 2])
    return Rivals(_SUREST * _logistic(logits) * is_other, unmarked)


def _logistic(logits: Array) -> Array:
    return (1 + library(logits).tanh(logits / 2)) / 2


@functools.cache
def _tables() -> dict[str, dict[str, Array]]:
    return {
        kind: {name: np.array(rows, dtype=np.float32) for name, rows in tables.items()}
        for kind, tables in json.loads(TABLES_FILE.read_bytes()).items()
    }
