"""What a watermark scheme must provide. Significance, caching and reports are common to all."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.int64]
Floats = NDArray[np.float32]

UNMARKED = -1
"""The seed label of a position that says nothing about the key."""


@dataclass(frozen=True)
class Sampling:
    temperature: float
    top_k: int
    top_p: float


class Candidates(NamedTuple):
    """[positions, candidates]. Column 0 is the actual token; the likeliest others follow."""

    ids: Ids
    log_probabilities: Floats

    def top(self, count: int) -> "Candidates":
        return Candidates(self.ids[:, :count], self.log_probabilities[:, :count])

    def probabilities(self, temperature: float) -> Floats:
        """Renormalised over these candidates."""
        logits = self.log_probabilities - self.log_probabilities.max(axis=1, keepdims=True)
        weights = np.exp(np.maximum(logits / temperature, -60))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True), dtype=np.float32)


class PlainTest(NamedTuple):
    """The result of a test that needs no model."""

    p_value: float
    score: float
    evidence: Floats
    """[positions]"""


class Scheme(Protocol):
    """One key on one random stream. `contexts` is [positions, width], oldest token first."""

    width: int

    def seeds(self, contexts: Ids) -> Ids:
        """[positions]: labels that are equal where positions share keyed values, or UNMARKED."""

    def keyed_values(self, contexts: Ids, ids: Ids) -> NDArray[Any]:
        """[positions, candidates]"""

    def random_values(self) -> NDArray[Any]:
        """A long, fixed run of values, distributed as keyed values are under a random key."""

    def log_likelihoods(self, candidates: Candidates, values: NDArray[Any]) -> Floats:
        """[positions, keys]: ln P(actual token), given values of [positions, candidates, keys]."""

    def score(self, contexts: Ids, candidates: Candidates) -> float:
        """The log likelihood ratio, for the record. The p-value does not rest on it."""

    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        """Test the independent keyed values of the actual tokens."""

    def least_p(self, distinct_values: int) -> float:
        """No test of this many keyed values can give a smaller p-value."""

    def next_token_logits(self, contexts: Ids, logits: Floats) -> Floats:
        """[vocabulary]: the marked sampler's logits, given the contexts of all output so far."""
