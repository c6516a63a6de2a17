"""What each token says about the key, under the real key and under decoys."""

import functools
import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.arrays import HOST, Array, Device, library, runs, to_host
from provenance.schemes.hashes import row_labels, split_mix, words
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import UNMARKED, ContextScheme, Prediction
from provenance.schemes.streams import Flags, Ids
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.significance import KEYS
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weights import guessed_weights, predicted_weights

_SLIGHTEST_WEIGHT = 0.05
_MERITS_DRAWN = 2**18


class Rows(NamedTuple):
    """A subject's. Its positions are the tokens of all variants, which share rows if they can."""

    scores: Floats
    """[rows, keys], about 0. The real key is first."""
    labels: Ids
    """Equal for rows that share keyed values."""
    positions: Ids
    numbers: Ids
    """Pairs of a position and a row that is about it. A position may have several or none."""
    starts: list[list[int]]
    """The first position of each variant of each passage."""
    weights: Floats
    origins: Ids
    repeat_ids: list[Ids]
    """Those three are by position. An origin is a token of the text as it is, or -1."""
    seed: int


def rows_of(
    scheme: ContextScheme,
    subjects: Sequence[Sequence[Passage]],
    vocabulary: Vocabulary,
    device: Device,
) -> Iterator[Rows]:
    """They are worked out for all subjects at once."""
    pairs = [(it, variant) for subject in subjects for it in subject for variant in it.variants]
    variants = [variant for _, variant in pairs]
    tokens, contexts, owners, bounds = Positions.of(variants, scheme.width)
    each_origins = [_origins(*pair, vocabulary) for pair in pairs]
    origins, is_tested = (
        np.concatenate(each_origins),
        np.concatenate([it.is_tested for it in variants]),
    )
    weights = np.concatenate([variant.weights for variant in variants])
    seeds = list(map(seed_of, subjects))
    sizes = [sum(len(one.tokens) for it in subject for one in it.variants) for subject in subjects]
    salts = np.repeat(seeds, sizes)

    if subjects[0][0].prediction is None:
        guessed = guessed_weights(tokens, owners, vocabulary) * is_tested
        firsts, labels, scores = _plain_rows(scheme, contexts, tokens, guessed, salts)
        positions, numbers = firsts, np.arange(len(firsts))
    else:
        triples = [(*pair, own) for pair, own in zip(pairs, each_origins, strict=True)]
        prediction = Prediction.joined(_carried_over(*it, vocabulary) for it in triples)
        weigh = functools.cache(predicted_weights)
        weights *= np.concatenate([weigh(passage)[own] for passage, _, own in triples])
        members = np.cumsum([passage is variant for passage, variant in pairs])
        sameness = row_labels(members[owners], origins, *contexts.T, *prediction.ids.T)
        firsts, usable, copies = _distinct(sameness, (origins >= 0) & is_tested)
        distinct = contexts[firsts], prediction.rows(firsts), salts[firsts]
        about, labels, scores = device.run(lambda there: modelled_rows(scheme, *distinct, there))
        firsts, (positions, numbers) = firsts[about], _uses(about, usable, copies)

    repeat_ids = scheme.repeat_ids(contexts, tokens, scheme.independence_groups(contexts, tokens))
    starts, ends = iter(bounds), itertools.pairwise(itertools.accumulate(sizes, initial=0))
    for subject, seed, (start, stop) in zip(subjects, seeds, ends, strict=True):
        rows, uses = (slice(*it.searchsorted([start, stop])) for it in (firsts, positions))
        yield Rows(
            scores[rows],
            labels[rows],
            positions[uses] - start,
            numbers[uses] - rows.start,
            [[next(starts) - start for _ in passage.variants] for passage in subject],
            weights[start:stop],
            origins[start:stop],
            [ids[start:stop] for ids in repeat_ids],
            seed,
        )


def modelled_rows(
    scheme: ContextScheme, contexts: Ids, prediction: Prediction, salts: Ids, device: Device
) -> tuple[Ids, Ids, Floats]:
    """Each row's position, label and log likelihoods. A salt gives each subject its own decoys."""
    prediction = prediction.top(scheme.candidates)
    if terms := scheme.linear_terms(contexts, prediction):
        positions, labels, real, slopes = terms
        decoys = _decoy_runs(scheme, HOST)
        values = decoys[picks_of(decoys, labels, salts[positions])]
        values[:, 0] = real
        return positions, labels, centred(values * slopes[:, None])

    groups = scheme.independence_groups(contexts, prediction.ids[:, 0])
    is_open = np.exp(prediction.log_probabilities[:, 0]) <= scheme.certainty
    positions = np.flatnonzero(is_open & (groups != UNMARKED))
    prediction, decoys = prediction.rows(positions), _decoy_runs(scheme, device)
    by_candidate = split_mix(words(groups[positions]))[:, None] + words(prediction.ids)
    picks = device.put(picks_of(decoys, by_candidate, salts[positions, None]))
    prediction = prediction.to(device)
    real = scheme.keyed_values(device.put(contexts[positions]), prediction.ids)

    xp, step = library(real), scheme.positions_at_once * device.breadth
    marked = xp.empty((len(positions), KEYS), dtype=xp.float32, device=real.device)
    for part in (slice(start, start + step) for start in range(0, len(positions), step)):
        values = decoys[picks[part]]
        values[..., 0] = real[part]
        marked[part] = scheme.likelihoods(prediction.rows(part), values)
    marked *= 1 - scheme.unmarked_share
    marked += scheme.unmarked_share * prediction.probabilities(1)[:, :1]
    return positions, groups[positions], to_host(centred(xp.log(marked, out=marked)))


def _plain_rows(
    scheme: ContextScheme, contexts: Ids, tokens: Ids, weights: Floats, salts: Ids
) -> tuple[Ids, Ids, Floats]:
    """Without a model: the merit of each token's own keyed value, times a guess at its weight."""
    groups = scheme.independence_groups(contexts, tokens)
    positions = telling(groups, weights)
    labels = scheme.repeat_ids(contexts, tokens, groups)[0][positions]
    decoys = runs(_random_merits(scheme)[0], KEYS)
    merits = decoys[picks_of(decoys, labels, salts[positions])]
    merits[:, 0] = standard_merits(scheme, contexts[positions], tokens[positions])
    merits *= weights[positions, None]
    return positions, labels, centred(merits)


def telling(groups: Ids, weights: Floats) -> Ids:
    return np.flatnonzero((groups != UNMARKED) & (weights > _SLIGHTEST_WEIGHT))


def standard_merits(scheme: ContextScheme, contexts: Ids, tokens: Ids) -> Floats:
    """With mean 0 and variance 1 under a random key."""
    _, mean, deviation = _random_merits(scheme)
    return (scheme.merits(scheme.keyed_values(contexts, tokens[:, None])[:, 0]) - mean) / deviation


@functools.lru_cache(16)
def _random_merits(scheme: ContextScheme) -> tuple[Floats, np.float32, np.float32]:
    merits = scheme.merits(scheme.random_values()[:_MERITS_DRAWN])
    mean, deviation = merits.mean(), merits.std()
    return (merits - mean) / deviation, mean, deviation


@functools.lru_cache(16)
def _decoy_runs(scheme: ContextScheme, device: Device) -> Array:
    """[runs, ..., keys]"""
    return runs(device.put(scheme.random_values()), KEYS)


def picks_of(decoys: Array, labels: NDArray[Any], salts: Ids) -> Ids:
    """One label always gets the same run of decoys."""
    return (split_mix(split_mix(words(labels)) + words(salts)) % len(decoys)).astype(np.int64)


def centred(scores: Floats) -> Floats:
    scores -= scores.mean(axis=1, keepdims=True)
    return scores


def seed_of(subject: Sequence[Passage]) -> int:
    tokens = [token for passage in subject for token in passage.tokens]
    return zlib.crc32(np.array(tokens, dtype="<i8").tobytes())


def _distinct(sameness: Ids, is_usable: Flags) -> tuple[Ids, Ids, Ids]:
    """The first usable position of each kind, all usable ones, and which first each is like."""
    usable = np.flatnonzero(is_usable)
    _, first, kinds = np.unique(sameness[usable], return_index=True, return_inverse=True)
    in_order = np.sort(first)
    return usable[in_order], usable, in_order.searchsorted(first)[kinds]


def _uses(about: Ids, usable: Ids, copies: Ids) -> tuple[Ids, Ids]:
    """Every pair of a position and a row, given which first position each row is about."""
    starts = about.searchsorted(copies)
    counts = about.searchsorted(copies, side="right") - starts
    uses = usable.repeat(counts)
    return uses, (starts - counts.cumsum() + counts).repeat(counts) + np.arange(len(uses))


def _origins(as_is: Passage, other: Passage, vocabulary: Vocabulary) -> Ids:
    """[other's tokens]: the token in the text as it is that each stands for, or -1."""
    if other is as_is:
        return np.arange(len(other.tokens))
    expected = vocabulary.respelled(np.array(as_is.tokens, dtype=np.int64), other.variant).tolist()
    places = {pair: n for n, pair in enumerate(zip(as_is.landmarks, expected, strict=True))}
    pairs = zip(other.landmarks, other.tokens, strict=True)
    return np.array([places.pop(pair, -1) for pair in pairs], dtype=np.int64)


def _carried_over(as_is: Passage, to: Passage, origins: Ids, vocabulary: Vocabulary) -> Prediction:
    """The prediction for the text as it is serves for every variant, so the model runs once."""
    assert as_is.prediction
    if to is as_is:
        return as_is.prediction
    ids, log_probabilities = as_is.prediction.rows(origins)
    return Prediction(vocabulary.respelled(ids, to.variant), log_probabilities)
