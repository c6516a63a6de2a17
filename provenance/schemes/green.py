"""The green-list scheme (Kirchenbauer et al. 2023) and SWEET (Lee et al. 2024)."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import floats, library
from provenance.schemes.green_lists import GreenLists
from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats, softmax, temper_and_truncate
from provenance.schemes.scheme import ContextScheme, Parameters, PlainTest, Prediction
from provenance.schemes.streams import Flags, Ids
from provenance.schemes.tails import binomial_tail, binomial_z
from provenance.schemes.uniforms import even_uniforms

_STRONGEST_BIAS = 30.0
_SLIGHTEST_SLOPE = 0.1
_SWEET_ENTROPY = 0.6


class GreenScheme(ContextScheme):
    certainty = math.inf
    unmarked_share = 0.005
    screen_level = 0.5
    repeat_weight = 0.85
    candidates_for_published_scores = 512

    def __init__(self, lists: GreenLists, parameters: Parameters) -> None:
        super().__init__(parameters)
        self.lists = lists
        self.has_paper_score = not lists.is_shared
        self._delta = self.preset.delta or 0
        self._entropy_threshold = self.preset.entropy_threshold
        bias = (
            self._delta / self.temperature if self.preset.bias_before_temperature else self._delta
        )
        self._boost = math.expm1(min(bias, _STRONGEST_BIAS))

    def independence_groups(self, contexts: Ids, tokens: Ids) -> Ids:
        return self.lists.labels(contexts, tokens[:, None])[:, 0]

    def repeat_ids(self, contexts: Ids, tokens: Ids, groups: Ids) -> list[Ids]:
        return [row_labels(groups, tokens)]

    def keyed_values(self, contexts: Ids, ids: Ids) -> Flags:
        return self.lists.colours(contexts, ids)

    def random_values(self) -> Flags:
        return _random_colours(self.lists.green_share)

    def likelihoods(self, prediction: Prediction, values: NDArray[Any]) -> Floats:
        shares = prediction.probabilities(self.temperature)
        green = floats(values)
        green_mass = (shares[:, None] @ green)[:, 0]
        lift = (1 + self._boost * green[:, 0]) / (1 + self._boost * green_mass)
        if self._entropy_threshold:
            # The scorer's entropy only estimates the assistant's, so the gate is a ramp.
            gate = (entropies(prediction) / self._entropy_threshold).clip(max=1)[:, None]
            lift = gate * lift + (1 - gate)
        return shares[:, :1] * lift

    def linear_terms(
        self, contexts: Ids, prediction: Prediction
    ) -> tuple[Ids, Ids, Flags, Floats] | None:
        """A slope is what a candidate's being green adds to the log likelihood."""
        if not self.lists.is_shared:
            return None
        shares = prediction.probabilities(self.temperature)
        others = 1 + self._boost * self.lists.green_share * (1 - shares)
        slopes = -np.log1p(self._boost * shares / others)
        slopes[:, 0] += math.log1p(self._boost)
        positions, columns = np.nonzero(abs(slopes) > _SLIGHTEST_SLOPE)  # A colour can be costly.
        contexts, ids = contexts[positions], prediction.ids[positions, columns, None]
        labels = row_labels(self.lists.labels(contexts, ids)[:, 0], ids[:, 0])
        return positions, labels, self.keyed_values(contexts, ids)[:, 0], slopes[positions, columns]

    def published_scores(
        self, contexts: Ids, tokens: Ids, prediction: Prediction | None
    ) -> dict[str, float]:
        share, green = self.lists.green_share, self.keyed_values(contexts, tokens[:, None])[:, 0]

        def z_score(weights: Floats) -> float:
            variance = share * (1 - share) * float(weights @ weights)
            return float(weights @ (green - share)) / math.sqrt(variance) if variance else 0.0

        scores = {"KGW": z_score(np.ones(len(green), dtype=np.float32))}
        scores["DiP"] = float((green - share).sum()) / math.sqrt(len(green))
        if prediction is None:
            return scores
        scores["SWEET"] = z_score(
            floats(entropies(prediction) > (self._entropy_threshold or _SWEET_ENTROPY))
        )
        # Spike entropy. Tokens past the candidates are each so unlikely that they count in full.
        boost, shares = math.expm1(self._delta), np.exp(prediction.log_probabilities)
        modulus = (1 - share) * boost / (1 + share * boost)
        spikes = (shares / (1 + modulus * shares)).sum(axis=1) + (1 - shares.sum(axis=1)).clip(
            min=0
        )
        scores["EWD"] = z_score(spikes - spikes.min())
        if self.has_paper_score:
            scores["BIWD"] = float(self.paper_terms(contexts, prediction).sum())
        return scores

    def paper_terms(self, contexts: Ids, prediction: Prediction) -> Floats:
        """BIWD's equation 6. Tokens past the candidates count as green at the average rate."""
        xp = library(contexts)
        shares = xp.exp(prediction.log_probabilities)
        green = floats(self.keyed_values(contexts, prediction.ids))
        rest = (1 - shares.sum(axis=1)).clip(min=0)
        green_mass = (shares * green).sum(axis=1) + self.lists.green_share * rest
        boost = math.expm1(min(self._delta, _STRONGEST_BIAS))
        terms = math.log1p(boost) * green[:, 0] - xp.log1p(boost * green_mass)
        if self._entropy_threshold:
            terms *= entropies(prediction) > self._entropy_threshold
        return terms

    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        counts = int(values.sum()), len(values), self.lists.green_share
        return PlainTest(binomial_tail(*counts), binomial_z(*counts))

    def merits(self, values: NDArray[Any]) -> Floats:
        return values.astype(np.float32)

    def min_attainable_p(self, distinct_values: int) -> float:
        return self.lists.green_share**distinct_values

    def mark(self, logits: Floats, values: NDArray[Any]) -> Floats:
        bias = values * np.float32(self._delta)
        if self.lists.most_biased:
            bias[np.argsort(-logits)[self.lists.most_biased :]] = 0
        return logits + bias

    def next_token_logits(self, context: Ids, logits: Floats) -> Floats:
        # Greedy decoding has no temperature or truncation for the bias to come after.
        if self.sampling.temperature and not self.preset.bias_before_temperature:
            return super().next_token_logits(context, logits)
        shares = softmax(logits)
        entropy = -(shares * np.log(np.maximum(shares, 1e-30))).sum()
        if not self._entropy_threshold or entropy > self._entropy_threshold:
            logits = self.mark(
                logits, self.keyed_values(context[None], np.arange(len(logits))[None])[0]
            )
        return temper_and_truncate(logits, self.sampling)


def entropies(prediction: Prediction) -> Floats:
    """With the tokens past the candidates, each taken to be as likely as the last."""
    logs = prediction.log_probabilities.clip(min=-60)
    rest = (1 - library(logs).exp(logs).sum(axis=1)).clip(min=0)
    return prediction.entropies() - rest * logs[:, -1]


@functools.cache
def _random_colours(green_share: float) -> Flags:
    return even_uniforms(2**20, 1)[:, 0] < green_share
