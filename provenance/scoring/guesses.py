"""How open the choice of each token was, guessed from the text alone.

The guess is a logistic model of the scorer's doubt about an assistant's code. Its tables are in
`guesses.json`, which `benchmarks/fit_guesses.py` writes.
"""

import functools
import json
from importlib import resources

import numpy as np

from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Ids
from provenance.scoring.rows import earlier_uses
from provenance.scoring.vocabulary import COMMON, Kind, Vocabulary

_LONGEST_ECHO = 4
_RANKS = 2 ** np.arange(9, 16)
_ESCAPE_WEIGHT = 0.05
"""The tables know only the text as it is, and JSON's escapes are all but forced."""

_KINDS, _ECHOES, _WORDS = len(Kind), _LONGEST_ECHO + 1, len(COMMON) + 1
SHAPES = {
    "kind, echo": (_KINDS, _ECHOES),
    "kind before, echo": (_KINDS, _ECHOES),
    "echo before, echo": (_ECHOES, _ECHOES),
    "kind before, kind": (_KINDS, _KINDS),
    "kind two before, kind before": (_KINDS, _KINDS),
    "seen, word": (2, _WORDS),
    "seen, word before": (2, _WORDS),
    "seen, rarity": (2, len(_RANKS) + 1),
}


def guessed_weights(tokens: Ids, owners: Ids, vocabulary: Vocabulary) -> Floats:
    """[tokens], from 0 to 1, for the passages that `owners` tells apart."""
    cells = features(tokens, owners, vocabulary)
    logits = np.sum([table[cells[name]] for name, table in _tables().items()], axis=0)
    is_escape = vocabulary.kinds(tokens) == Kind.ESCAPE
    return np.where(is_escape, _ESCAPE_WEIGHT, 1 / (1 + np.exp(-logits))).astype(np.float32)


def features(tokens: Ids, owners: Ids, vocabulary: Vocabulary) -> dict[str, tuple[Ids, Ids]]:
    """Each token's row and column in each table."""
    is_first = np.diff(owners, prepend=-1) != 0

    def before(values: Ids) -> Ids:
        return np.where(is_first, 0, np.roll(values, 1))

    # A token's echo is the length of the longest run that ends with it and has come before.
    echo, runs = np.zeros_like(tokens), owners
    for length in range(_LONGEST_ECHO):
        runs = row_labels(owners, before(runs), tokens) if length else row_labels(owners, tokens)
        echo += earlier_uses(runs) > 0
    kind, word, seen = vocabulary.kinds(tokens), vocabulary.common(tokens), np.minimum(echo, 1)
    return {
        "kind, echo": (kind, echo),
        "kind before, echo": (before(kind), echo),
        "echo before, echo": (before(echo), echo),
        "kind before, kind": (before(kind), kind),
        "kind two before, kind before": (before(before(kind)), before(kind)),
        "seen, word": (seen, word),
        "seen, word before": (seen, before(word)),
        "seen, rarity": (seen, _RANKS.searchsorted(tokens)),  # Later merges are rarer.
    }


@functools.cache
def _tables() -> dict[str, Floats]:
    tables = json.loads((resources.files("provenance.scoring") / "guesses.json").read_bytes())
    return {name: np.array(rows, dtype=np.float32) for name, rows in tables.items()}
