"""The test of one subject under one scheme: every spelling and extent, in one p-value."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.evidence import Spelling
from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Candidates, Scheme
from provenance.schemes.streams import Ids
from provenance.scoring.extents import Extent, endings, oddities, windows
from provenance.scoring.guesses import guessed_weights
from provenance.scoring.passage import Passage
from provenance.scoring.rows import Rows, earlier_uses, modelled_rows, plain_rows
from provenance.scoring.significance import Hypothesis, significance
from provenance.scoring.spellings import AS_IS
from provenance.scoring.trust import trust
from provenance.scoring.vocabulary import Vocabulary

_DOUBT_OF_RESPELLING = 4.0
"""In nats. Spellings share most tokens, so one is named only if it is far ahead."""


class Member(NamedTuple):
    spellings: Sequence[Passage]
    """The first is the text as it is."""
    candidates: Candidates | None = None
    """For the first, if there is a scorer."""


class Outcome(NamedTuple):
    p_value: float
    score: float
    least_p: float
    first_line: int = 0
    last_line: int = 0
    spelling: Spelling = Spelling.AS_IS
    evidence: Floats = np.zeros(0, dtype=np.float32)
    """[tokens] of a lone member: how far each is above what a random key would give."""


class _Reading(NamedTuple):
    """A member in one spelling."""

    passage: Passage
    identities: list[Ids]
    rows: Ids
    tokens: Ids
    """For each of those rows, its place in the passage."""
    origins: Ids
    """For each token, its place in the text as it is, or -1."""
    weights: Floats
    """For each token."""


def tally(scheme: Scheme, members: Sequence[Member], vocabulary: Vocabulary) -> Outcome:
    tokens = [token for member in members for token in member.spellings[0].tokens]
    salt = zlib.crc32(np.array(tokens, dtype="<i8").tobytes())
    rows, readings = _read(scheme, members, vocabulary, salt)
    ends = [
        endings(member.spellings[0], member.candidates and oddities(member.candidates))
        for member in members
    ]
    if len(members) > 1:
        searched = list(_pooled(scheme, readings, ends))
    else:
        searched = list(_alone(scheme, readings[0], ends[0]))
    found = significance(rows.scores, rows.labels, [each for each, _, _ in searched], salt)
    doubts = [_DOUBT_OF_RESPELLING * (it.passage.way != AS_IS) for _, it, _ in searched]
    chosen, reading, extent = searched[np.subtract(found.support, doubts).argmax()]

    evidence = np.zeros(len(members[0].spellings[0].tokens), dtype=np.float32)
    if len(members) == 1:
        weights = _weights(scheme, reading, Extent(0, 2**31, 1))[reading.tokens]
        origins, scores = reading.origins[reading.tokens], rows.scores[reading.rows, 0] * weights
        np.add.at(evidence, origins[origins >= 0], scores[origins >= 0])
    values = [of[0].identities[0][of[0].passage.is_tested] for of in readings]
    least_p = scheme.least_p(len(np.unique(np.concatenate(values))))
    where = extent.start, extent.stop - 1, reading.passage.way.spelling
    score = float(chosen.weights @ rows.scores[chosen.rows, 0])
    return Outcome(found.p_value, score, least_p, *where, evidence)


def _alone(
    scheme: Scheme, readings: list[_Reading], ends: list[Extent]
) -> Iterator[tuple[Hypothesis, _Reading, Extent]]:
    for reading in readings:
        inner = windows(reading.passage) if reading is readings[0] else []
        for extent in ends + inner:
            weights = _weights(scheme, reading, extent)[reading.tokens]
            prior = extent.chance * reading.passage.chance
            yield _hypothesis(reading.rows, weights, prior), reading, extent


def _pooled(
    scheme: Scheme, readings: list[list[_Reading]], ends: list[list[Extent]]
) -> Iterator[tuple[Hypothesis, _Reading, Extent]]:
    """In each spelling: tokens weigh as their chance of being marked, or only bodies count."""
    bodies = [[extents[-1]._replace(chance=1)] for extents in ends]
    guesses = [ends] if bodies == ends else [ends, bodies]
    for spelling in Spelling:
        chosen = [_likeliest(of_member, spelling) for of_member in readings]
        fitting = [one for one in chosen if one.passage.way.spelling == spelling]
        if not fitting:
            continue
        identities = map(np.concatenate, zip(*(one.identities for one in chosen), strict=True))
        cuts = np.cumsum([len(one.passage.tokens) for one in chosen])[:-1]
        repeats = np.split(_repeat_weights(scheme, list(identities)), cuts)
        prior = sum(one.passage.chance for one in fitting) / len(chosen)
        rows = np.concatenate([one.rows for one in chosen])
        for guess in guesses:
            weights = np.concatenate(list(map(_row_weights, chosen, guess, repeats)))
            yield _hypothesis(rows, weights, prior), fitting[0], Extent(0, 1, 1)


def _row_weights(reading: _Reading, extents: list[Extent], repeats: Floats) -> Floats:
    chances = np.zeros_like(repeats)
    for extent in extents:
        chances[reading.passage.first_token_of(extent.start) :] += extent.chance
    return (repeats * chances * reading.weights)[reading.tokens]


def _likeliest(readings: list[_Reading], spelling: Spelling) -> _Reading:
    fitting = (one for one in readings if one.passage.way.spelling == spelling)
    return max(fitting, key=lambda one: one.passage.chance, default=readings[0])


def _hypothesis(rows: Ids, weights: Floats, prior: float) -> Hypothesis:
    return Hypothesis(rows[weights > 0], weights[weights > 0], prior)


def _weights(scheme: Scheme, reading: _Reading, extent: Extent) -> Floats:
    """[tokens]. No weight depends on the key."""
    passage = reading.passage
    inside = slice(passage.first_token_of(extent.start), passage.first_token_of(extent.stop))
    weights = np.zeros(len(passage.tokens), dtype=np.float32)
    weights[inside] = _repeat_weights(scheme, [labels[inside] for labels in reading.identities])
    return weights * reading.weights


def _repeat_weights(scheme: Scheme, identities: list[Ids]) -> Floats:
    uses = earlier_uses(*identities)
    return np.where(uses < 8, scheme.repeat_weight**uses, 0).astype(np.float32)


def _read(
    scheme: Scheme, members: Sequence[Member], vocabulary: Vocabulary, salt: int
) -> tuple[Rows, list[list[_Reading]]]:
    """Rows for all spellings of all members. Spellings share a row wherever they agree."""
    passages = [(n, passage) for n, member in enumerate(members) for passage in member.spellings]
    bounds = np.cumsum([0] + [len(passage.tokens) for _, passage in passages])
    contexts = np.concatenate([passage.contexts(scheme.width) for _, passage in passages])
    tokens = np.concatenate([np.array(passage.tokens, np.int64) for _, passage in passages])
    origins = [_origins(members[n].spellings[0], passage, vocabulary) for n, passage in passages]
    owners = np.repeat(np.arange(len(passages)), np.diff(bounds))
    is_tested = np.concatenate([passage.is_tested for _, passage in passages])

    if members[0].candidates is None:
        weights = guessed_weights(tokens, owners, vocabulary) * is_tested
        rows = plain_rows(scheme, contexts, tokens, weights, salt)
        uses, row_numbers = rows.positions, np.arange(len(rows.positions))
    else:
        carried = [
            _carried_over(members[n], passage, places, vocabulary)
            for (n, passage), places in zip(passages, origins, strict=True)
        ]
        candidates = Candidates(*map(np.concatenate, zip(*carried, strict=True)))
        places, numbers = np.concatenate(origins), np.array([n for n, _ in passages])[owners]
        usable = np.flatnonzero((places >= 0) & is_tested)
        sameness = row_labels(numbers, places, *contexts.T, *candidates.ids.T)[usable]
        _, first, copies = np.unique(sameness, return_index=True, return_inverse=True)
        rows = modelled_rows(scheme, contexts[usable[first]], candidates.rows(usable[first]), salt)
        starts = rows.positions.searchsorted(copies)
        counts = rows.positions.searchsorted(copies, side="right") - starts
        uses = usable.repeat(counts)
        row_numbers = (starts - counts.cumsum() + counts).repeat(counts) + np.arange(len(uses))

    identities = scheme.identities(contexts, tokens, scheme.seeds(contexts, tokens))
    trusts = [found and trust(ways[0], found) for ways, found in members]
    readings: list[list[_Reading]] = [[] for _ in members]
    for (n, passage), places, (start, stop) in zip(
        passages, origins, itertools.pairwise(bounds), strict=True
    ):
        own = slice(*uses.searchsorted([start, stop]))
        labels = [labels[start:stop] for labels in identities]
        weights = passage.weights if (of := trusts[n]) is None else passage.weights * of[places]
        readings[n].append(
            _Reading(passage, labels, row_numbers[own], uses[own] - start, places, weights)
        )
    return rows, readings


def _origins(as_is: Passage, other: Passage, vocabulary: Vocabulary) -> Ids:
    """[other's tokens]: the token in the text as it is that each stands for, or -1."""
    if other is as_is:
        return np.arange(len(other.tokens))
    expected = vocabulary.respelled(np.array(as_is.tokens, dtype=np.int64), other.way).tolist()
    places = {pair: n for n, pair in enumerate(zip(as_is.landmarks, expected, strict=True))}
    pairs = zip(other.landmarks, other.tokens, strict=True)
    return np.array([places.pop(pair, -1) for pair in pairs], dtype=np.int64)


def _carried_over(member: Member, to: Passage, origins: Ids, vocabulary: Vocabulary) -> Candidates:
    """The scorer's view of the text as it is serves for every spelling, so it runs only once."""
    assert member.candidates is not None
    if to is member.spellings[0]:
        return member.candidates
    ids, log_probabilities = member.candidates.rows(origins)
    return Candidates(vocabulary.respelled(ids, to.way), log_probabilities)
