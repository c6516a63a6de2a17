"""What a watermark scheme must provide. Significance, caching and reports are common to all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.marking.mark import Mark
from provenance.schemes.arrays import Device, library
from provenance.schemes.hashes import row_labels
from provenance.schemes.presets import Preset
from provenance.schemes.sampling import Floats, Sampling, temper_and_truncate
from provenance.schemes.streams import Ids, Stream

UNMARKED = -1
"""The independence group of a position that says nothing about the key."""
_SCORER_ERROR, _OWN_SCORERS_ERROR = 1.0, 0.62

Sampler = Callable[[list[int], Floats], Floats]
"""Of one answer: from its tokens so far and the model's logits, to the logits to draw from."""
Spell = Callable[[int], str]
"""A token's text."""


@dataclass(frozen=True)
class Parameters:
    """All but the key. The preset's constants are those of the profile, where it has any."""

    preset: Preset
    sampling: Sampling
    vocabulary_size: int
    stream: Stream
    is_own_scorer: bool = False
    """The scorer is the assistant's model."""


class Prediction(NamedTuple):
    """[positions, candidates]. Column 0 is the actual token; the likeliest others follow."""

    ids: Ids
    log_probabilities: Floats

    def top(self, count: int) -> "Prediction":
        return Prediction(self.ids[:, :count], self.log_probabilities[:, :count])

    def rows(self, chosen: NDArray[Any] | slice) -> "Prediction":
        return Prediction(self.ids[chosen], self.log_probabilities[chosen])

    def to(self, device: Device) -> "Prediction":
        return Prediction(device.put(self.ids), device.put(self.log_probabilities))

    @staticmethod
    def joined(parts: Iterable["Prediction"]) -> "Prediction":
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def entropies(self) -> Floats:
        """In nats, of these candidates alone."""
        logs = self.log_probabilities.clip(min=-60)
        return -(library(logs).exp(logs) * logs).sum(axis=1)

    def probabilities(self, temperature: float) -> Floats:
        """Renormalised over these candidates."""
        logs, xp = self.log_probabilities, library(self.log_probabilities)
        logits = logs - xp.amax(logs, axis=1, keepdims=True)
        weights = xp.exp((logits / temperature).clip(min=-60))
        return weights / weights.sum(axis=1, keepdims=True)


class PlainTest(NamedTuple):
    """The result of the generator's own test, which needs no model."""

    p_value: float
    score: float


class Scheme(ABC):
    """A sampling rule with one key, on one random stream."""

    candidates = 16
    """Candidates that the likelihood weighs, the actual token among them."""

    def __init__(self, parameters: Parameters) -> None:
        self.preset = parameters.preset
        self.sampling = parameters.sampling
        # Towards 1, since the scorer lacks the prompt and may be a smaller model.
        weight = 0.8 if parameters.is_own_scorer else 0.5
        self.temperature = weight * self.sampling.temperature + 1 - weight
        self.scorer_error = _OWN_SCORERS_ERROR if parameters.is_own_scorer else _SCORER_ERROR
        """How far the scorer's logits are taken to be from the assistant's."""

    @abstractmethod
    def sampler(self, prompt: list[int], chance: np.random.Generator, spell: Spell) -> Sampler: ...


class ContextScheme(Scheme):
    """Its keyed function is seeded by the last few tokens.

    `contexts` is [positions, width], oldest token first. A keyed value may have axes of its own.
    `keyed_values`, `likelihoods` and `paper_terms` take tensors as well: see `arrays`.
    """

    positions_at_once = 128
    """So that the arrays in `likelihoods` stay in a processor's cache."""
    has_paper_score = False
    candidates_for_published_scores = 0
    certainty = 0.99
    """A token that the scorer finds likelier than this tells too little to be worth its time."""
    unmarked_share = 0.1
    """Mixed into the likelihood, so that one edited token cannot sink a function."""
    screen_level = 0.4
    """A function needs about this p-value without the model to be worth a pass of it."""
    repeat_weight = 0.0
    """Of a token that has already come with the same keyed value, against the time before."""

    def __init__(self, parameters: Parameters) -> None:
        super().__init__(parameters)
        self.width = self.preset.context_width

    def sampler(self, prompt: list[int], chance: np.random.Generator, spell: Spell) -> Sampler:
        seen: set[tuple[int, ...]] = set()

        def sample(written: list[int], logits: Floats) -> Floats:
            context = tuple(([0] * self.width + prompt + written)[-self.width :])
            is_fresh = self.preset.marks_repeats or context not in seen
            seen.add(context)
            if is_fresh and (self.preset.sees_prompt or len(written) >= self.width):
                return self.next_token_logits(np.array(context), logits)
            return temper_and_truncate(logits, self.sampling)

        return sample

    def independence_groups(self, contexts: Ids, tokens: Ids) -> Ids:
        """[positions]: labels that are equal where positions share keyed values, or UNMARKED."""
        return row_labels(*contexts.T)

    def repeat_ids(self, contexts: Ids, tokens: Ids, groups: Ids) -> list[Ids]:
        """Sets of labels. A position only repeats another if they agree in any set."""
        return [groups]

    @abstractmethod
    def keyed_values(self, contexts: Ids, ids: Ids) -> NDArray[Any]:
        """[positions, candidates, ...]"""

    @abstractmethod
    def random_values(self) -> NDArray[Any]:
        """A long, fixed run of values, distributed as keyed values are under a random key."""

    @abstractmethod
    def likelihoods(self, prediction: Prediction, values: NDArray[Any]) -> Floats:
        """[positions, keys]: P(actual token) for values of [positions, candidates, ..., keys]."""

    def linear_terms(
        self, contexts: Ids, prediction: Prediction
    ) -> tuple[Ids, Ids, Any, Floats] | None:
        """In place of `likelihoods`, where single keyed values are all that is independent.

        Each term has a position, the label and the value of one keyed value, and a slope.
        """
        return None

    def published_scores(
        self, contexts: Ids, tokens: Ids, prediction: Prediction | None
    ) -> dict[str, float]:
        """Other people's detectors for this scheme, for `eval` to compare with."""
        return {}

    def paper_terms(self, contexts: Ids, prediction: Prediction) -> Floats:
        """[positions] of BIWD as published, if it `has_paper_score`. No p-value rests on it."""
        raise NotImplementedError

    @abstractmethod
    def plain_test(self, values: NDArray[Any]) -> PlainTest:
        """Test the independent keyed values of the actual tokens."""

    @abstractmethod
    def merits(self, values: NDArray[Any]) -> Floats:
        """[positions]: how much the sampler would favour tokens with these keyed values."""

    def min_attainable_p(self, distinct_values: int) -> float:
        """No test of this many keyed values can give a smaller p-value."""
        return 256.0**-distinct_values

    @abstractmethod
    def mark(self, logits: Floats, values: NDArray[Any]) -> Floats:
        """The sampling rule: new logits for the tokens that survived truncation."""

    def next_token_logits(self, context: Ids, logits: Floats) -> Floats:
        """[vocabulary]: what the marked sampler draws from."""
        logits = temper_and_truncate(logits, self.sampling)
        ids = np.flatnonzero(logits > -np.inf)
        logits[ids] = self.mark(logits[ids], self.keyed_values(context[None], ids[None])[0])
        return logits


class Marking(NamedTuple):
    """How a writer chooses each token. With neither a scheme nor a mark, it leaves no mark."""

    sampling: Sampling
    scheme: Scheme | None = None
    mark: Mark | None = None
