"""How much each token counts. No weight depends on the key.

Without a scorer, a logistic model guesses from the text how open each choice was. Its tables are in
`weights.json`, which `benchmarks/fit_weights.py` writes.
"""

import functools
import json
from pathlib import Path

import numpy as np

from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Flags, Ids
from provenance.scoring.passage import Passage
from provenance.scoring.vocabulary import COMMON, Kind, Vocabulary

TABLES_FILE = Path(__file__).with_suffix(".json")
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


def predicted_weights(passage: Passage) -> Floats:
    """[tokens]: how far the scorer's view of each is likely to be the assistant's.

    What the lost prompt dictated looks like a free choice to the scorer. That is the function's
    name, its first lines, and tokens too surprising to have been sampled. The constants were fitted
    to code whose true distribution was known.
    """
    assert passage.prediction
    surprise, entropy = -passage.prediction.log_probabilities[:, 0], passage.prediction.entropies()
    weights = 0.27 * np.minimum(entropy, 3) + 0.26 * np.minimum(surprise, 1) - 0.5
    weights -= 0.08 * np.clip(surprise - 4, 0, 6)
    weights[1:] -= 0.055 * np.minimum(surprise[:-1], 8)
    if passage.excerpt.signature_lines:
        weights -= 0.77 * np.exp(-np.arange(len(weights)) / 20)
        weights -= 0.65 * (np.array(passage.starts) < passage.text.find("("))
    return np.exp(weights)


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


def earlier_uses(*repeat_ids: Ids) -> Ids:
    """[positions]: how often each has come before, by whichever label has come most."""
    most = np.zeros(len(repeat_ids[0]), dtype=np.int64)
    for labels in repeat_ids:
        order, ranks = np.argsort(labels, kind="stable"), np.arange(len(labels))
        is_first = np.concatenate([[True], labels[order[1:]] != labels[order[:-1]]])[: len(labels)]
        most[order] = np.maximum(most[order], ranks - np.maximum.accumulate(ranks * is_first))
    return most


def first_uses(owners: Ids, repeat_ids: list[Ids]) -> Flags:
    """[positions]: whether each is new to its own passage."""
    return earlier_uses(*(row_labels(owners, labels) for labels in repeat_ids)) == 0


@functools.cache
def _tables() -> dict[str, Floats]:
    tables = json.loads(TABLES_FILE.read_bytes())
    return {name: np.array(rows, dtype=np.float32) for name, rows in tables.items()}
