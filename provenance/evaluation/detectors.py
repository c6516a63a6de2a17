"""The published detectors, by their formulas, and ours. A higher score means more marked."""

import math

import numpy as np

from provenance.evaluation.trials import Trial
from provenance.schemes.green import GreenScheme, entropies
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Candidates, Scheme
from provenance.schemes.streams import Flags
from provenance.scoring.passage import FEWEST_TOKENS, Passage, Positions
from provenance.scoring.plain import plain_test
from provenance.scoring.readings import Member
from provenance.scoring.tally import tally
from provenance.scoring.vocabulary import Vocabulary

OURS, GENERATORS_OWN = "provenance", "generator's own"
_SWEET_ENTROPY = 0.6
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
    theirs: Candidates | None,
    ours: Candidates | None,
    vocabulary: Vocabulary,
) -> dict[str, float]:
    """Those that give a p-value score minus its logarithm to base 10."""
    scores = _green_scores(scheme, trial.theirs, theirs) if isinstance(scheme, GreenScheme) else {}
    scores[GENERATORS_OWN] = -math.log10(plain_test(scheme, trial.theirs).p_value)
    scores[OURS] = 0.0
    if len(trial.ours[0].tokens) >= FEWEST_TOKENS:
        member = Member(trial.ours, ours and ours.top(scheme.candidates))
        [outcome] = tally(scheme, [[member]], vocabulary)
        scores[OURS] = -math.log10(outcome.p_value)
    return scores


def _green_scores(
    scheme: GreenScheme, passage: Passage, candidates: Candidates | None
) -> dict[str, float]:
    tokens, contexts, _, _ = Positions.of([passage], scheme.width)
    share = scheme.lists.green_share
    green = scheme.keyed_values(contexts, tokens[:, None])[:, 0]
    scores = {"KGW": _weighted_z(green, np.ones(len(green), dtype=np.float32), share)}
    scores["DiP"] = float((green - share).sum()) / math.sqrt(len(green))
    if candidates is None:
        return scores
    is_open = entropies(candidates) > (scheme.preset.entropy_threshold or _SWEET_ENTROPY)
    scores["SWEET"] = _weighted_z(green, is_open.astype(np.float32), share)
    spikes = _spike_entropies(candidates, share, scheme.preset.delta or 0)
    scores["EWD"] = _weighted_z(green, spikes - spikes.min(), share)
    if scheme.has_paper_score:
        scores["BIWD"] = float(scheme.paper_terms(contexts, candidates).sum())
    return scores


def _weighted_z(green: Flags, weights: Floats, share: float) -> float:
    variance = share * (1 - share) * float(weights @ weights)
    return float(weights @ (green - share)) / math.sqrt(variance) if variance else 0.0


def _spike_entropies(candidates: Candidates, share: float, delta: float) -> Floats:
    """Tokens past the candidates are each so unlikely that they count in full."""
    modulus = (1 - share) * math.expm1(delta) / (1 + share * math.expm1(delta))
    shares = np.exp(candidates.log_probabilities)
    return (shares / (1 + modulus * shares)).sum(axis=1) + np.maximum(1 - shares.sum(axis=1), 0)
