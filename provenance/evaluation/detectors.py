"""The published detectors and ours. A higher score means more marked."""

import math
from dataclasses import replace

from provenance.analysis.watermark import Watermark
from provenance.evaluation.trials import Trial
from provenance.schemes.arrays import HOST
from provenance.schemes.scheme import Prediction
from provenance.scoring.interfaces import ALONE
from provenance.scoring.passage import FEWEST_TOKENS, Positions
from provenance.scoring.plain import plain_test
from provenance.scoring.registry import TESTS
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


class Detectors:
    """Of one key."""

    def __init__(self, watermark: Watermark, vocabulary: Vocabulary) -> None:
        parameters = watermark.parameters[0]
        self._scheme = next(iter(watermark.schemes), None)
        self._test = TESTS[parameters.preset.test](watermark.key, parameters, vocabulary, ALONE)
        self.candidates = self._test.candidates
        self.published_candidates = (
            self._scheme.candidates_for_published_scores if self._scheme else 0
        )

    def scores(
        self, trial: Trial, theirs: Prediction | None, ours: Prediction | None
    ) -> dict[str, float]:
        """Those that give a p-value score minus its logarithm to base 10."""
        scores = {}
        if scheme := self._scheme:
            tokens, contexts, _, _ = Positions.of([trial.theirs], scheme.width)
            scores = scheme.published_scores(contexts, tokens, theirs)
            scores[GENERATORS_OWN] = -math.log10(plain_test(scheme, trial.theirs).p_value)
        scores[OURS] = 0.0
        if len(trial.ours.tokens) >= FEWEST_TOKENS:
            [evidence] = self._test.run([[replace(trial.ours, prediction=ours)]], HOST, False)
            scores[OURS] = -math.log10(evidence.p_value)
        return scores
