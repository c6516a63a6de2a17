"""What each token says about the key, under the real key and under decoys."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import HOST, Array, Device, library, runs, to_host
from provenance.schemes.green import GreenScheme
from provenance.schemes.hashes import row_labels, split_mix, words
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import UNMARKED, Candidates, Scheme
from provenance.schemes.streams import Ids
from provenance.scoring.significance import KEYS

_SLIGHTEST_SLOPE = 0.1
_SLIGHTEST_WEIGHT = 0.05
_MERITS_DRAWN = 2**18


class Rows(NamedTuple):
    positions: Ids
    """Which of the given positions each row is about, in order."""
    labels: Ids
    """Equal for rows that share keyed values."""
    scores: Floats
    """[rows, keys], about 0. The real key is first."""


def modelled_rows(
    scheme: Scheme, contexts: Ids, candidates: Candidates, salts: Ids, device: Device
) -> Rows:
    """The log likelihood of each token. Its salt gives each subject decoys of its own."""
    candidates = candidates.top(scheme.candidates)
    if isinstance(scheme, GreenScheme) and scheme.lists.is_shared:
        return _colour_rows(scheme, contexts, candidates, salts)
    seeds = scheme.independence_groups(contexts, candidates.ids[:, 0])
    is_open = np.exp(candidates.log_probabilities[:, 0]) <= scheme.certainty
    positions = np.flatnonzero(is_open & (seeds != UNMARKED))
    candidates, decoys = candidates.rows(positions), _decoy_runs(scheme, device)
    labels = split_mix(words(seeds[positions]))[:, None] + words(candidates.ids)
    picks = device.put(_picks(decoys, labels, salts[positions, None]))
    candidates = candidates.to(device)
    real = scheme.keyed_values(device.put(contexts[positions]), candidates.ids)

    xp, step = library(real), scheme.positions_at_once * device.breadth
    marked = xp.empty((len(positions), KEYS), dtype=xp.float32, device=real.device)
    for part in (slice(start, start + step) for start in range(0, len(positions), step)):
        values = decoys[picks[part]]
        values[..., 0] = real[part]
        marked[part] = scheme.likelihoods(candidates.rows(part), values)
    marked *= 1 - scheme.unmarked_share
    marked += scheme.unmarked_share * candidates.probabilities(1)[:, :1]
    return Rows(positions, seeds[positions], to_host(_centred(xp.log(marked, out=marked))))


def _colour_rows(scheme: GreenScheme, contexts: Ids, candidates: Candidates, salts: Ids) -> Rows:
    """Where contexts share a list, only colours are independent, so a row is one colour."""
    slopes = scheme.slopes(candidates)
    positions, columns = np.nonzero(abs(slopes) > _SLIGHTEST_SLOPE)  # A colour can be costly.
    ids = candidates.ids[positions, columns, None]
    labels = row_labels(scheme.lists.labels(contexts[positions], ids)[:, 0], ids[:, 0])
    decoys = _decoy_runs(scheme, HOST)
    colours = decoys[_picks(decoys, labels, salts[positions])]
    colours[:, 0] = scheme.keyed_values(contexts[positions], ids)[:, 0]
    return Rows(positions, labels, _centred(colours * slopes[positions, columns, None]))


def plain_rows(scheme: Scheme, contexts: Ids, tokens: Ids, weights: Floats, salts: Ids) -> Rows:
    """Without a model: the merit of each token's own keyed value, times a guess at its weight."""
    seeds = scheme.independence_groups(contexts, tokens)
    positions = telling(seeds, weights)
    labels = scheme.repeat_ids(contexts, tokens, seeds)[0][positions]
    decoys = runs(_random_merits(scheme)[0], KEYS)
    merits = decoys[_picks(decoys, labels, salts[positions])]
    merits[:, 0] = standard_merits(scheme, contexts[positions], tokens[positions])
    merits *= weights[positions, None]
    return Rows(positions, labels, _centred(merits))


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


@functools.lru_cache(16)
def _decoy_runs(scheme: Scheme, device: Device) -> Array:
    """[runs, ..., keys]"""
    return runs(device.put(scheme.random_values()), KEYS)


def _picks(decoys: Array, labels: NDArray[Any], salts: Ids) -> Ids:
    """One label always gets the same run of decoys."""
    return (split_mix(split_mix(words(labels)) + words(salts)) % len(decoys)).astype(np.int64)


def _centred(scores: Floats) -> Floats:
    scores -= scores.mean(axis=1, keepdims=True)
    return scores


def earlier_uses(*repeat_ids: Ids) -> Ids:
    """[positions]: how often each has come before, by whichever label has come most."""
    most = np.zeros(len(repeat_ids[0]), dtype=np.int64)
    for labels in repeat_ids:
        order, ranks = np.argsort(labels, kind="stable"), np.arange(len(labels))
        is_first = np.concatenate([[True], labels[order[1:]] != labels[order[:-1]]])[: len(labels)]
        most[order] = np.maximum(most[order], ranks - np.maximum.accumulate(ranks * is_first))
    return most
