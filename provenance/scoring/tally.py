"""The test of a subject under one scheme: every spelling and extent, in one p-value."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.evidence import Spelling
from provenance.flow import chunks
from provenance.schemes.arrays import HOST, Device
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Scheme
from provenance.schemes.streams import Ids
from provenance.scoring.extents import Extent, endings, oddities, windows
from provenance.scoring.readings import Member, Reading, Readings, read
from provenance.scoring.rows import earlier_uses
from provenance.scoring.significance import Hypothesis, significance
from provenance.scoring.spellings import AS_IS
from provenance.scoring.vocabulary import Vocabulary

_TOKENS_AT_ONCE = 1024
_DOUBT_OF_RESPELLING = 4.0
"""In nats. Spellings share most tokens, so one is named only if it is far ahead."""


class Outcome(NamedTuple):
    p_value: float
    score: float
    min_attainable_p: float
    first_line: int = 0
    last_line: int = 0
    spelling: Spelling = Spelling.AS_IS
    evidence: Floats = np.zeros(0, dtype=np.float32)
    """[tokens] of a lone member: how far each is above what a random key would give."""


def tally(
    scheme: Scheme,
    subjects: Sequence[Sequence[Member]],
    vocabulary: Vocabulary,
    device: Device = HOST,
) -> Iterator[Outcome]:
    """For each subject, which is one member or a pool."""
    size = _TOKENS_AT_ONCE * device.breadth
    for some in chunks(subjects, lambda it: sum(len(one.spellings[0].tokens) for one in it), size):
        for members, found in zip(some, read(scheme, some, vocabulary, device), strict=True):
            yield _search(scheme, members, found)


def _search(scheme: Scheme, members: Sequence[Member], rows: Readings) -> Outcome:
    readings = rows.by_member
    ends = [
        endings(member.spellings[0], member.candidates and oddities(member.candidates))
        for member in members
    ]
    if len(members) > 1:
        searched = list(_pooled(scheme, readings, ends))
    else:
        searched = list(_alone(scheme, readings[0], ends[0]))
    found = significance(rows.scores, rows.labels, [each for each, _, _ in searched], rows.seed)
    doubts = [_DOUBT_OF_RESPELLING * (it.passage.way != AS_IS) for _, it, _ in searched]
    chosen, reading, extent = searched[np.subtract(found.support, doubts).argmax()]

    evidence = np.zeros(len(members[0].spellings[0].tokens), dtype=np.float32)
    if len(members) == 1:
        weights = _weights(scheme, reading, Extent(0, 2**31, 1))[reading.tokens]
        origins, scores = reading.origins[reading.tokens], rows.scores[reading.rows, 0] * weights
        np.add.at(evidence, origins[origins >= 0], scores[origins >= 0])
    values = [of[0].repeat_ids[0][of[0].passage.is_tested] for of in readings]
    min_attainable_p = scheme.min_attainable_p(len(np.unique(np.concatenate(values))))
    where = extent.start, extent.stop - 1, reading.passage.way.spelling
    score = float(chosen.weights @ rows.scores[chosen.rows, 0])
    return Outcome(found.p_value, score, min_attainable_p, *where, evidence)


def _alone(
    scheme: Scheme, readings: list[Reading], ends: list[Extent]
) -> Iterator[tuple[Hypothesis, Reading, Extent]]:
    for reading in readings:
        inner = windows(reading.passage) if reading is readings[0] else []
        for extent in ends + inner:
            weights = _weights(scheme, reading, extent)[reading.tokens]
            prior = extent.chance * reading.passage.chance
            yield _hypothesis(reading.rows, weights, prior), reading, extent


def _pooled(
    scheme: Scheme, readings: list[list[Reading]], ends: list[list[Extent]]
) -> Iterator[tuple[Hypothesis, Reading, Extent]]:
    """In each spelling: tokens weigh as their chance of being marked, or only bodies count."""
    bodies = [[extents[-1]._replace(chance=1)] for extents in ends]
    guesses = [ends] if bodies == ends else [ends, bodies]
    for spelling in Spelling:
        chosen = [_likeliest(of_member, spelling) for of_member in readings]
        fitting = [one for one in chosen if one.passage.way.spelling == spelling]
        if not fitting:
            continue
        repeat_ids = map(np.concatenate, zip(*(one.repeat_ids for one in chosen), strict=True))
        cuts = np.cumsum([len(one.passage.tokens) for one in chosen])[:-1]
        repeats = np.split(_repeat_weights(scheme, list(repeat_ids)), cuts)
        prior = sum(one.passage.chance for one in fitting) / len(chosen)
        rows = np.concatenate([one.rows for one in chosen])
        for guess in guesses:
            weights = np.concatenate(list(map(_row_weights, chosen, guess, repeats)))
            yield _hypothesis(rows, weights, prior), fitting[0], Extent(0, 1, 1)


def _row_weights(reading: Reading, extents: list[Extent], repeats: Floats) -> Floats:
    chances = np.zeros_like(repeats)
    for extent in extents:
        chances[reading.passage.first_token_of(extent.start) :] += extent.chance
    return (repeats * chances * reading.weights)[reading.tokens]


def _likeliest(readings: list[Reading], spelling: Spelling) -> Reading:
    fitting = (one for one in readings if one.passage.way.spelling == spelling)
    return max(fitting, key=lambda one: one.passage.chance, default=readings[0])


def _hypothesis(rows: Ids, weights: Floats, prior: float) -> Hypothesis:
    return Hypothesis(rows[weights > 0], weights[weights > 0], prior)


def _weights(scheme: Scheme, reading: Reading, extent: Extent) -> Floats:
    """[tokens]. No weight depends on the key."""
    passage = reading.passage
    inside = slice(passage.first_token_of(extent.start), passage.first_token_of(extent.stop))
    weights = np.zeros(len(passage.tokens), dtype=np.float32)
    weights[inside] = _repeat_weights(scheme, [labels[inside] for labels in reading.repeat_ids])
    return weights * reading.weights


def _repeat_weights(scheme: Scheme, repeat_ids: list[Ids]) -> Floats:
    uses = earlier_uses(*repeat_ids)
    return np.where(uses < 8, scheme.repeat_weight**uses, 0).astype(np.float32)
