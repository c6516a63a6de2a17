"""The published detectors and ours. A higher score means more marked."""

import math
from dataclasses import replace

from provenance.evaluation.trials import Trial
from provenance.schemes.scheme import Prediction, Scheme
from provenance.scoring.mixture import MixtureTest
from provenance.scoring.passage import FEWEST_TOKENS, Positions
from provenance.scoring.plain import plain_test
from provenance.scoring.vocabulary import Vocabulary

OURS, GENERATORS_OWN = "provenance", "generator's own"
_USUAL_Z = 4.0
_DIP_LEVEL = 0.01


def stated_threshold(detector: str, rate: float) -> float | None:
    """BIWD has none: its paper fits one to labelled data."""
    if detector in (OURS, GENERATORS_OWN):
        return -math.log10(rate)
    if detector == "DiP":
        return math.sqrt(-math.log(_DIP_LEVEL) / 2)
    return None if detector == "BIWD" else _USUAL_Z


def all_scores(
    scheme: Scheme,
    trial: Trial,
    theirs: Prediction | None,
    ours: Prediction | None,
    vocabulary: Vocabulary,
) -> dict[str, float]:
    """Those that give a p-value score minus its logarithm to base 10."""
    tokens, contexts, _, _ = Positions.of([trial.theirs], scheme.width)
    scores = scheme.published_scores(contexts, tokens, theirs)
    scores[GENERATORS_OWN] = -math.log10(plain_test(scheme, trial.theirs).p_value)
    scores[OURS] = 0.0
    if len(trial.ours.tokens) >= FEWEST_TOKENS:
        [evidence] = MixtureTest(scheme, vocabulary).run([[replace(trial.ours, prediction=ours)]])
        scores[OURS] = -math.log10(evidence.p_value)
    return scores
