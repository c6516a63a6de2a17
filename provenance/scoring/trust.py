"""How far the scorer's view of each token is likely to be the assistant's."""

import numpy as np

from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Candidates
from provenance.scoring.passage import Passage


def trust(passage: Passage, candidates: Candidates) -> Floats:
    """[tokens]: weights that ignore the key, fitted to code whose true distribution was known.

    What the lost prompt dictated looks like a free choice to the scorer. That is the function's
    name, its first lines, and tokens too surprising to have been sampled.
    """
    logs = candidates.log_probabilities
    surprise, entropy = -logs[:, 0], -(np.exp(logs) * logs).sum(axis=1)
    weights = 0.27 * np.minimum(entropy, 3) + 0.26 * np.minimum(surprise, 1) - 0.5
    weights -= 0.08 * np.clip(surprise - 4, 0, 6)
    weights[1:] -= 0.055 * np.minimum(surprise[:-1], 8)
    if passage.excerpt.signature_lines:
        weights -= 0.77 * np.exp(-np.arange(len(weights)) / 20)
        weights -= 0.65 * (np.array(passage.starts) < passage.text.find("("))
    return np.exp(weights)
