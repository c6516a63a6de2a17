"""How open the choice of each token was, guessed from the text alone."""

import numpy as np

from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats
from provenance.schemes.streams import Ids
from provenance.scoring.rows import earlier_uses
from provenance.scoring.vocabulary import Vocabulary

# A logistic fit to the scorer's doubt about marked code, in the order of `Kind`.
_BY_KIND = np.array([-1.4, -1.1, -0.5, 0.1, -0.2, -0.6, 0, -0.6, -0.5, -0.4, 0.1, -3])
_BY_KIND_BEFORE = np.array([0, -0.8, -0.6, -0.7, -0.7, -0.8, -0.5, -0.8, -0.2, -0.5, 0.7, -0.5])
_BY_KIND_IF_SEEN = np.array([0.6, 0, 0.1, -0.5, -0.7, -0.2, -0.4, -0.4, -0.5, -1.3, -0.9, 0])


def guessed_weights(tokens: Ids, owners: Ids, vocabulary: Vocabulary) -> Floats:
    """[tokens], from 0 to 1, for the passages that `owners` tells apart."""
    kinds = vocabulary.kinds(tokens)
    is_first = np.diff(owners, prepend=-1) != 0

    def before(values: np.ndarray) -> np.ndarray:
        return np.where(is_first, 0, np.roll(values, 1))

    is_seen = earlier_uses(row_labels(owners, tokens)) > 0
    is_seen_pair = earlier_uses(row_labels(owners, before(tokens), tokens)) > 0
    logits = _BY_KIND[kinds] + _BY_KIND_BEFORE[before(kinds)] + _BY_KIND_IF_SEEN[kinds] * is_seen
    logits += 0.1 * before(is_seen) + 0.2 * before(is_seen_pair)
    logits -= 0.6 * is_seen_pair + 0.5 * is_seen_pair * before(is_seen_pair)
    return (1 / (1 + np.exp(-logits))).astype(np.float32)
