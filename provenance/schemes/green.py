"""The green-list scheme (Kirchenbauer et al. 2023) and SWEET (Lee et al. 2024)."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.green_lists import GreenLists
from provenance.schemes.sampling import softmax, temper_and_truncate
from provenance.schemes.scheme import UNMARKED, Candidates, Floats, Ids, PlainTest, Sampling
from provenance.schemes.tails import binomial_tail

_UNMARKED_SHARE = 0.02
_STRONGEST_BIAS = 30.0


@dataclass
class GreenScheme:
    lists: GreenLists
    delta: float
    bias_before_temperature: bool
    entropy_threshold: float | None
    sampling: Sampling
    width: int = 1

    def seeds(self, contexts: Ids) -> Ids:
        first_with_seed: dict[int, int] = {}
        # Token 0 gives seed 0 under every key.
        labels = [
            first_with_seed.setdefault(self.lists.seed(token), token) if token else UNMARKED
            for token in contexts[:, -1].tolist()
        ]
        return np.array(labels, dtype=np.int64)

    def keyed_values(self, contexts: Ids, ids: Ids) -> NDArray[np.bool_]:
        return self.lists.colours(contexts[:, -1], ids)

    def random_values(self) -> NDArray[np.bool_]:
        return _random_colours(self.lists.green_share)

    def log_likelihoods(self, candidates: Candidates, values: NDArray[Any]) -> Floats:
        # Halfway to temperature 1, since the scorer is less sure than the assistant was.
        temperature = (self.sampling.temperature + 1) / 2
        bias = self.delta / temperature if self.bias_before_temperature else self.delta
        boost = np.float32(math.expm1(min(bias, _STRONGEST_BIAS)))
        shares = candidates.probabilities(temperature)
        green = values.astype(np.float32)
        green_mass = (shares[:, None] @ green)[:, 0]
        lift = (1 + boost * green[:, 0]) / (1 + boost * green_mass)
        if self.entropy_threshold:
            # The scorer's entropy only estimates the assistant's, so the gate is a ramp.
            gate = np.minimum(_entropy(candidates) / self.entropy_threshold, 1)[:, None]
            lift = gate * lift + (1 - gate)
        unmarked = _UNMARKED_SHARE * candidates.probabilities(1)[:, :1]
        return np.log((1 - _UNMARKED_SHARE) * shares[:, :1] * lift + unmarked, dtype=np.float32)

    def score(self, contexts: Ids, candidates: Candidates) -> float:
        """BIWD's equation 6. Tokens past the candidates count as green at the average rate."""
        shares = np.exp(candidates.log_probabilities)
        green = self.keyed_values(contexts, candidates.ids)
        rest = np.maximum(1 - shares.sum(axis=1), 0)
        green_mass = (shares * green).sum(axis=1) + self.lists.green_share * rest
        terms = self.delta * green[:, 0] - np.log1p(np.expm1(self.delta) * green_mass)
        if self.entropy_threshold:
            terms = terms[_entropy(candidates) > self.entropy_threshold]
        return float(terms.sum())

    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        gamma = self.lists.green_share
        surplus = values.astype(np.float32) - np.float32(gamma)
        z_score = float(surplus.sum()) / math.sqrt(max(len(values), 1) * gamma * (1 - gamma))
        return PlainTest(binomial_tail(int(values.sum()), len(values), gamma), z_score, surplus)

    def least_p(self, distinct_values: int) -> float:
        return self.lists.green_share**distinct_values

    def next_token_logits(self, contexts: Ids, logits: Floats) -> Floats:
        green = self.keyed_values(contexts[-1:], np.arange(len(logits))[None])[0]
        bias = green * np.float32(self.delta)
        if self.entropy_threshold:
            shares = softmax(logits)
            bias *= -(shares * np.log(np.maximum(shares, 1e-30))).sum() > self.entropy_threshold
        if self.bias_before_temperature:
            return temper_and_truncate(logits + bias, self.sampling)
        return temper_and_truncate(logits, self.sampling) + bias


def _entropy(candidates: Candidates) -> Floats:
    """In nats. The tail that it leaves out only matters where entropy is high anyway."""
    logs = np.maximum(candidates.log_probabilities, -60)
    rest = np.maximum(1 - np.exp(logs).sum(axis=1), 0)
    return np.asarray(-(np.exp(logs) * logs).sum(axis=1) - rest * logs[:, -1], dtype=np.float32)


@functools.cache
def _random_colours(green_share: float) -> NDArray[np.bool_]:
    count = 2**20
    return np.random.RandomState(0).permutation(count) < round(green_share * count)
