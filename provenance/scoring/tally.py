"""A p-value over the key, for one passage under one scheme.

The text and the model's output are fixed, and only the key is random. Each position is
scored under the real key and under decoy keys. In unmarked text the real key is just one
more decoy, separately for each seed, so the sum's null distribution is known exactly
whatever the model gets wrong.
"""

import zlib
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.scheme import UNMARKED, Candidates, Floats, Ids, Scheme
from provenance.schemes.tails import permutation_tail
from provenance.scoring.passage import Passage

KEYS = 256
"""The real one and its decoys."""
RIVALS = 16
_REPEAT_WEIGHT = 0.5
_SIGNATURE_WEIGHT = 0.5


class Outcome(NamedTuple):
    p_value: float
    score: float
    least_p: float
    evidence: Floats
    """[tokens]: how far each is above what a random key would give."""


def plain_outcome(scheme: Scheme, passage: Passage) -> Outcome:
    """The tokenizer-only test, which counts each keyed value once."""
    contexts, tokens = passage.contexts(scheme.width), np.array(passage.tokens)
    seeds = scheme.seeds(contexts)
    first = np.flatnonzero((seeds != UNMARKED) & (_earlier_uses(seeds, passage.tokens) == 0))
    test = scheme.plain_test(scheme.keyed_values(contexts[first], tokens[first, None])[:, 0])
    evidence = np.zeros(len(tokens), dtype=np.float32)
    evidence[first] = test.evidence
    return Outcome(test.p_value, test.score, scheme.least_p(len(first)), evidence)


class Tally:
    """Takes a passage's windows in any order, so that no one holds all its candidates."""

    def __init__(self, scheme: Scheme, passage: Passage) -> None:
        self._scheme = scheme
        self._contexts = passage.contexts(scheme.width)
        self._seeds = scheme.seeds(self._contexts)
        self._salt = zlib.crc32(np.array(passage.tokens, dtype="<i8").tobytes())
        labels, self._groups = np.unique(self._seeds, return_inverse=True)
        earlier_uses = _earlier_uses(self._seeds, passage.tokens)
        self._distinct_values = int((earlier_uses[self._seeds != UNMARKED] == 0).sum())
        self._weights = _weightings(passage, earlier_uses) * (self._seeds != UNMARKED)
        self._sums = np.zeros((len(self._weights), len(labels), KEYS), dtype=np.float32)
        self._evidence = np.zeros(len(passage.tokens), dtype=np.float32)
        self._score = 0.0

    def add(self, offset: int, candidates: Candidates) -> None:
        here = slice(offset, offset + len(candidates.ids))
        top = candidates.top(RIVALS)
        values = self._decoy_values(self._seeds[here], top.ids)
        values[:, :, 0] = self._scheme.keyed_values(self._contexts[here], top.ids)
        scores = self._scheme.log_likelihoods(top, values)  # [positions, keys]
        scores -= scores.mean(axis=1, keepdims=True)

        order = np.argsort(self._groups[here], kind="stable")
        groups, starts = np.unique(self._groups[here][order], return_index=True)
        weighted = (self._weights[:, here, None] * scores)[:, order]
        self._sums[:, groups] += np.add.reduceat(weighted, starts, axis=1)
        self._evidence[here] = scores[:, 0]
        self._score += self._scheme.score(self._contexts[here], candidates)

    def outcome(self) -> Outcome:
        p_values = [permutation_tail(sums) for sums in self._sums]
        return Outcome(
            p_value=min(1.0, min(p_values) * len(p_values)),
            score=self._score,
            least_p=self._scheme.least_p(self._distinct_values),
            evidence=self._evidence * self._weights[0],
        )

    def _decoy_values(self, seeds: Ids, ids: Ids) -> NDArray[Any]:
        """[positions, candidates, keys]. One seed and token always get the same decoys.

        The salt gives each passage decoys of its own, so that their luck averages out.
        """
        runs = np.lib.stride_tricks.sliding_window_view(self._scheme.random_values(), KEYS)
        mixed = _mix(seeds.astype(np.uint64) << np.uint64(32) | np.uint64(self._salt))
        places = _mix(mixed[:, None] + ids.astype(np.uint64)) % np.uint64(len(runs))
        return runs[places]


def _mix(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser."""
    numbers = (numbers ^ numbers >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ numbers >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ numbers >> np.uint64(31)


def _earlier_uses(seeds: Ids, tokens: list[int]) -> Ids:
    """[tokens]: how often each token has already come with the same seed."""
    uses: Counter[tuple[int, int]] = Counter()
    counts = []
    for pair in zip(seeds.tolist(), tokens, strict=True):
        counts.append(uses[pair])
        uses[pair] += 1
    return np.array(counts, dtype=np.int64)


def _weightings(passage: Passage, earlier_uses: Ids) -> Floats:
    """[tests, tokens]. No weight depends on the key, and each test is paid for.

    A person often writes the signature and docstring, and the assistant the rest.
    """
    whole = (_REPEAT_WEIGHT ** np.minimum(earlier_uses, 30)).astype(np.float32)
    whole[: passage.signature_tokens] *= _SIGNATURE_WEIGHT
    if not passage.signature_tokens < passage.head_tokens < len(passage.tokens):
        return whole[None]
    body = whole.copy()
    body[: passage.head_tokens] = 0
    return np.stack([whole, body])
