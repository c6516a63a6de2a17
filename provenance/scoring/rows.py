"""What each token says about the key, under the real key and under decoys."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.green import GreenScheme
from provenance.schemes.hashes import row_labels, split_mix, words
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import UNMARKED, Candidates, Scheme
from provenance.schemes.streams import Ids
from provenance.scoring.significance import KEYS

_SLIGHTEST_SLOPE = 0.1
_SLIGHTEST_WEIGHT = 0.05
_POSITIONS_AT_ONCE = 128
_MERITS_DRAWN = 2**18


class Rows(NamedTuple):
    positions: Ids
    """Which of the given positions each row is about, in order."""
    labels: Ids
    """Equal for rows that share keyed values."""
    scores: Floats
    """[rows, keys], about 0. The real key is first."""


def modelled_rows(scheme: Scheme, contexts: Ids, candidates: Candidates, salt: int) -> Rows:
    """The log likelihood of each token. The salt gives each subject decoys of its own."""
    candidates = candidates.top(scheme.rivals)
    if isinstance(scheme, GreenScheme) and scheme.lists.is_shared:
        return _colour_rows(scheme, contexts, candidates, salt)
    seeds = scheme.seeds(contexts, candidates.ids[:, 0])
    is_open = np.exp(candidates.log_probabilities[:, 0]) <= scheme.certainty
    positions = np.flatnonzero(is_open & (seeds != UNMARKED))
    real = scheme.keyed_values(contexts[positions], candidates.ids[positions])
    scores = np.empty((len(positions), KEYS), dtype=np.float32)
    for start in range(0, len(positions), _POSITIONS_AT_ONCE):
        part = slice(start, start + _POSITIONS_AT_ONCE)
        top = candidates.rows(positions[part])
        labels = split_mix(words(seeds[positions[part]]))[:, None] + words(top.ids)
        values = _decoys(scheme.random_values(), labels, salt)
        values[..., 0] = real[part]
        marked = (1 - scheme.unmarked_share) * scheme.likelihoods(top, values)
        scores[part] = np.log(marked + scheme.unmarked_share * top.probabilities(1)[:, :1])
    return Rows(positions, seeds[positions], _centred(scores))


def _colour_rows(scheme: GreenScheme, contexts: Ids, candidates: Candidates, salt: int) -> Rows:
    """Where contexts share a list, only colours are independent, so a row is one colour."""
    slopes = scheme.slopes(candidates)
    positions, columns = np.nonzero(abs(slopes) > _SLIGHTEST_SLOPE)  # A colour can be costly.
    ids = candidates.ids[positions, columns, None]
    labels = row_labels(scheme.lists.labels(contexts[positions], ids)[:, 0], ids[:, 0])
    colours = _decoys(scheme.random_values(), labels, salt)
    colours[:, 0] = scheme.keyed_values(contexts[positions], ids)[:, 0]
    return Rows(positions, labels, _centred(colours * slopes[positions, columns, None]))


def plain_rows(scheme: Scheme, contexts: Ids, tokens: Ids, weights: Floats, salt: int) -> Rows:
    """Without a model: the merit of each token's own keyed value, times a guess at its weight."""
    seeds = scheme.seeds(contexts, tokens)
    positions = telling(seeds, weights)
    labels = scheme.identities(contexts, tokens, seeds)[0][positions]
    merits = _decoys(_random_merits(scheme)[0], labels, salt)
    merits[:, 0] = standard_merits(scheme, contexts[positions], tokens[positions])
    return Rows(positions, labels, _centred(merits * weights[positions, None]))


def telling(seeds: Ids, weights: Floats) -> Ids:
    return np.flatnonzero((seeds != UNMARKED) & (weights > _SLIGHTEST_WEIGHT))


def standard_merits(scheme: Scheme, contexts: Ids, tokens: Ids) -> Floats:
    """With mean 0 and variance 1 under a random key."""
    _, mean, deviation = _random_merits(scheme)
    return (scheme.merits(scheme.keyed_values(contexts, tokens[:, None])[:, 0]) - mean) / deviation


@functools.lru_cache(16)
def _random_merits(scheme: Scheme) -> tuple[Floats, np.float32, np.float32]:
    merits = scheme.merits(scheme.random_values()[:_MERITS_DRAWN])
    mean, deviation = merits.mean(), merits.std()
    return (merits - mean) / deviation, mean, deviation


def _decoys(random_values: NDArray[Any], labels: NDArray[Any], salt: int) -> NDArray[Any]:
    """[*labels, ..., keys]. One label always gets the same decoys."""
    runs = np.lib.stride_tricks.sliding_window_view(random_values, KEYS, axis=0)
    return runs[split_mix(split_mix(words(labels)) + salt) % len(runs)]


def _centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)


def earlier_uses(*identities: Ids) -> Ids:
    """[positions]: how often each has come before, by whichever label has come most."""
    most = np.zeros(len(identities[0]), dtype=np.int64)
    for labels in identities:
        order, ranks = np.argsort(labels, kind="stable"), np.arange(len(labels))
        is_first = np.concatenate([[True], labels[order[1:]] != labels[order[:-1]]])[: len(labels)]
        most[order] = np.maximum(most[order], ranks - np.maximum.accumulate(ranks * is_first))
    return most
