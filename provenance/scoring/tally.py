"""A p-value over the key, for one passage under one scheme.

The text and the model's output are fixed, and only the key is random. A score is a sum of
independent parts, and each part is worked out under the real key and under decoy keys. In
unmarked text the real key is just one more decoy, separately for each part, so the sum's null
distribution is known exactly whatever the model gets wrong.
"""

import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.green import GreenScheme
from provenance.schemes.hashes import split_mix, words
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import UNMARKED, Candidates, Scheme
from provenance.schemes.streams import Ids
from provenance.schemes.tails import permutation_tail
from provenance.scoring.passage import Passage

KEYS = 256
"""The real one and its decoys."""
_REPEAT_WEIGHT = 0.5
_SIGNATURE_WEIGHT = 0.5
_SLIGHTEST_SLOPE = 0.1


class Outcome(NamedTuple):
    p_value: float
    score: float
    least_p: float
    evidence: Floats
    """[tokens]: how far each is above what a random key would give."""


def plain_outcome(scheme: Scheme, passage: Passage) -> Outcome:
    """The tokenizer-only test, which counts each keyed value once."""
    contexts, tokens = passage.contexts(scheme.width), np.array(passage.tokens)
    seeds = scheme.seeds(contexts, tokens)
    first = np.flatnonzero((seeds != UNMARKED) & (_earlier_uses(seeds, passage.tokens) == 0))
    values = scheme.keyed_values(contexts[first], tokens[first, None])[:, 0]
    tests = [scheme.plain_test(values[first >= start]) for start in _starts(passage)]
    evidence = np.zeros(len(tokens), dtype=np.float32)
    evidence[first] = tests[0].evidence
    return Outcome(
        _best([test.p_value for test in tests]),
        tests[0].score,
        scheme.least_p(len(first)),
        evidence,
    )


def new_tally(scheme: Scheme, passage: Passage) -> "Tally":
    if isinstance(scheme, GreenScheme) and scheme.lists.is_shared:
        return _ColourTally(scheme, passage)
    return _SeedTally(scheme, passage)


class Tally(ABC):
    """Takes a passage's windows in any order, so that no one holds all its candidates."""

    def __init__(self, scheme: Scheme, passage: Passage) -> None:
        self._scheme = scheme
        self._contexts = passage.contexts(scheme.width)
        self._seeds = scheme.seeds(self._contexts, np.array(passage.tokens))
        earlier_uses = _earlier_uses(self._seeds, passage.tokens)
        self._distinct_values = int((earlier_uses[self._seeds != UNMARKED] == 0).sum())
        self._weights = _weightings(passage, earlier_uses) * (self._seeds != UNMARKED)
        self._evidence = np.zeros(len(passage.tokens), dtype=np.float32)
        self._score = 0.0

    @abstractmethod
    def add(self, offset: int, candidates: Candidates) -> None: ...

    @abstractmethod
    def _parts(self) -> Iterable[Floats]:
        """For each test, [parts, keys]."""

    def outcome(self) -> Outcome:
        return Outcome(
            p_value=_best(list(map(permutation_tail, self._parts()))),
            score=self._score,
            least_p=self._scheme.least_p(self._distinct_values),
            evidence=self._evidence * self._weights[0],
        )


class _SeedTally(Tally):
    """A part is the log likelihood of all positions that share a seed."""

    def __init__(self, scheme: Scheme, passage: Passage) -> None:
        super().__init__(scheme, passage)
        self._salt = zlib.crc32(np.array(passage.tokens, dtype="<i8").tobytes())
        labels, self._groups = np.unique(self._seeds, return_inverse=True)
        self._sums = np.zeros((len(self._weights), len(labels), KEYS), dtype=np.float32)

    def add(self, offset: int, candidates: Candidates) -> None:
        scheme, everywhere = self._scheme, offset + np.arange(len(candidates.ids))
        is_open = np.exp(candidates.log_probabilities[:, 0]) <= scheme.certainty
        is_telling = is_open & (self._seeds[everywhere] != UNMARKED)
        here, top = everywhere[is_telling], candidates.top(scheme.rivals).rows(is_telling)
        if not here.size:
            return
        values = self._decoy_values(self._seeds[here], top.ids)
        values[..., 0] = scheme.keyed_values(self._contexts[here], top.ids)
        likelihoods = (1 - scheme.unmarked_share) * scheme.likelihoods(top, values)
        likelihoods += scheme.unmarked_share * top.probabilities(1)[:, :1]  # [positions, keys]
        scores = np.log(likelihoods)
        score = scheme.paper_score(self._contexts[everywhere], candidates)
        if score is None:
            score = float((scores[:, 0] - np.log(likelihoods.mean(axis=1))).sum())
        self._score += score

        scores -= scores.mean(axis=1, keepdims=True)
        self._evidence[here] = scores[:, 0]
        order = np.argsort(self._groups[here], kind="stable")
        groups, starts = np.unique(self._groups[here][order], return_index=True)
        weighted = (self._weights[:, here, None] * scores)[:, order]
        self._sums[:, groups] += np.add.reduceat(weighted, starts, axis=1)

    def _parts(self) -> Iterable[Floats]:
        return self._sums

    def _decoy_values(self, seeds: Ids, ids: Ids) -> NDArray[Any]:
        """[positions, candidates, ..., keys]. One seed and token always get the same decoys.

        The salt gives each passage decoys of its own, so that their luck averages out.
        """
        runs = np.lib.stride_tricks.sliding_window_view(self._scheme.random_values(), KEYS, axis=0)
        mixed = split_mix(words(seeds) << 32 | self._salt)
        return runs[split_mix(mixed[:, None] + words(ids)) % len(runs)]


class _ColourTally(Tally):
    """Where contexts share a list, only colours are independent. A part is one, with its weight."""

    def __init__(self, scheme: GreenScheme, passage: Passage) -> None:
        super().__init__(scheme, passage)
        self._green = scheme
        self._windows: list[tuple[NDArray[Any], ...]] = []

    def add(self, offset: int, candidates: Candidates) -> None:
        top = candidates.top(self._green.rivals)
        slopes = self._green.slopes(top)
        rows, columns = np.nonzero(abs(slopes) > _SLIGHTEST_SLOPE)  # A colour can be costly.
        here, ids, slopes = offset + rows, top.ids[rows, columns, None], slopes[rows, columns]
        labels = self._green.lists.labels(self._contexts[here], ids) << 32 | ids
        green = self._green.keyed_values(self._contexts[here], ids)[:, 0]
        self._windows.append((labels[:, 0], green, self._weights[:, here] * slopes))
        evidence = slopes * (green - np.float32(self._green.lists.green_share))
        np.add.at(self._evidence, here, evidence)
        self._score += float(evidence.sum())

    def _parts(self) -> Iterable[Floats]:
        labels, green, slopes = (
            np.concatenate(part, -1) for part in zip(*self._windows, strict=True)
        )
        _, first, groups = np.unique(labels, return_index=True, return_inverse=True)
        expected = self._green.lists.green_share * KEYS
        for row in slopes:
            weights = np.bincount(groups, row)
            # Every colour is green under its share of the keys, rounded against the mark.
            counts = np.where(weights > 0, np.ceil(expected), np.floor(expected))
            colours = np.arange(KEYS) <= (counts - green[first])[:, None]
            colours[:, 0] = green[first]
            yield (colours * weights[:, None]).astype(np.float32)


def _earlier_uses(seeds: Ids, tokens: list[int]) -> Ids:
    """[tokens]: how often each token has already come with the same seed."""
    uses: Counter[tuple[int, int]] = Counter()
    counts = []
    for pair in zip(seeds.tolist(), tokens, strict=True):
        counts.append(uses[pair])
        uses[pair] += 1
    return np.array(counts, dtype=np.int64)


def _starts(passage: Passage) -> list[int]:
    """Where each test begins. A person often writes the docstring, and the assistant the rest."""
    has_docstring = passage.signature_tokens < passage.head_tokens < len(passage.tokens)
    return [0, passage.head_tokens] if has_docstring else [0]


def _best(p_values: list[float]) -> float:
    return min(1.0, min(p_values) * len(p_values))


def _weightings(passage: Passage, earlier_uses: Ids) -> Floats:
    """[tests, tokens]. No weight depends on the key."""
    weights = (_REPEAT_WEIGHT ** np.minimum(earlier_uses, 30)).astype(np.float32)
    weights[: passage.signature_tokens] *= _SIGNATURE_WEIGHT
    return weights * (np.arange(len(weights)) >= np.array(_starts(passage))[:, None])
