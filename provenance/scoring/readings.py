"""The evidence in each spelling of many subjects, which is worked out for all of them at once."""

import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from provenance.schemes.arrays import Device
from provenance.schemes.hashes import row_labels
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Candidates, Scheme
from provenance.schemes.streams import Flags, Ids
from provenance.scoring.guesses import guessed_weights
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.rows import Rows, modelled_rows, plain_rows
from provenance.scoring.trust import trust
from provenance.scoring.vocabulary import Vocabulary


class Member(NamedTuple):
    spellings: Sequence[Passage]
    """The first is the text as it is."""
    candidates: Candidates | None = None
    """For the first, if there is a scorer."""


class Reading(NamedTuple):
    """A member in one spelling."""

    passage: Passage
    repeat_ids: list[Ids]
    rows: Ids
    tokens: Ids
    """For each of those rows, its place in the passage."""
    origins: Ids
    """For each token, its place in the text as it is, or -1."""
    weights: Floats
    """For each token."""


class Readings(NamedTuple):
    """A subject's. Spellings share a row wherever they agree."""

    scores: Floats
    """[rows, keys]"""
    labels: Ids
    by_member: list[list[Reading]]
    seed: int


def read(
    scheme: Scheme, subjects: Sequence[Sequence[Member]], vocabulary: Vocabulary, device: Device
) -> Iterator[Readings]:
    """No subject's result depends on the others."""
    spelled = [
        (member, it) for members in subjects for member in members for it in member.spellings
    ]
    tokens, contexts, owners, bounds = Positions.of([it for _, it in spelled], scheme.width)
    origins = [_origins(member.spellings[0], passage, vocabulary) for member, passage in spelled]
    is_tested = np.concatenate([passage.is_tested for _, passage in spelled])
    seeds = list(map(_seed, subjects))
    sizes = [sum(len(it.tokens) for one in members for it in one.spellings) for members in subjects]
    salts = np.repeat(seeds, sizes)

    if subjects[0][0].candidates is None:
        weights = guessed_weights(tokens, owners, vocabulary) * is_tested
        rows = plain_rows(scheme, contexts, tokens, weights, salts)
        uses, row_numbers = rows.positions, np.arange(len(rows.positions))
    else:
        candidates = Candidates.joined(
            _carried_over(*pair, places, vocabulary)
            for pair, places in zip(spelled, origins, strict=True)
        )
        members = np.cumsum([passage is member.spellings[0] for member, passage in spelled])
        places = np.concatenate(origins)
        sameness = row_labels(members[owners], places, *contexts.T, *candidates.ids.T)
        firsts, usable, copies = _distinct(sameness, (places >= 0) & is_tested)
        distinct = contexts[firsts], candidates.rows(firsts), salts[firsts]
        rows = device.run(lambda there: modelled_rows(scheme, *distinct, there))
        uses, row_numbers = _uses(rows, usable, copies)
        rows = rows._replace(positions=firsts[rows.positions])

    repeat_ids = scheme.repeat_ids(contexts, tokens, scheme.independence_groups(contexts, tokens))
    cuts = uses.searchsorted(bounds).tolist()
    layouts = zip(origins, itertools.pairwise(bounds), itertools.pairwise(cuts), strict=True)

    def readings(member: Member, first_row: int) -> Iterator[Reading]:
        trusted = member.candidates and trust(member.spellings[0], member.candidates)
        for passage, (places, own, used) in zip(member.spellings, layouts, strict=False):
            yield Reading(
                passage,
                [labels[slice(*own)] for labels in repeat_ids],
                row_numbers[slice(*used)] - first_row,
                uses[slice(*used)] - own[0],
                places,
                passage.weights if trusted is None else passage.weights * trusted[places],
            )

    row_bounds = itertools.pairwise(rows.positions.searchsorted(np.cumsum([0, *sizes])).tolist())
    for subject, seed, (start, stop) in zip(subjects, seeds, row_bounds, strict=True):
        by_member = [list(readings(member, start)) for member in subject]
        yield Readings(rows.scores[start:stop], rows.labels[start:stop], by_member, seed)


def _seed(members: Sequence[Member]) -> int:
    tokens = [token for member in members for token in member.spellings[0].tokens]
    return zlib.crc32(np.array(tokens, dtype="<i8").tobytes())


def _distinct(sameness: Ids, is_usable: Flags) -> tuple[Ids, Ids, Ids]:
    """The first usable position of each kind, all usable ones, and which first each is like."""
    usable = np.flatnonzero(is_usable)
    _, first, kinds = np.unique(sameness[usable], return_index=True, return_inverse=True)
    in_order = np.sort(first)
    return usable[in_order], usable, in_order.searchsorted(first)[kinds]


def _uses(rows: Rows, usable: Ids, copies: Ids) -> tuple[Ids, Ids]:
    """Every pair of a position and a row that is about it. A position may have several or none."""
    starts = rows.positions.searchsorted(copies)
    counts = rows.positions.searchsorted(copies, side="right") - starts
    uses = usable.repeat(counts)
    return uses, (starts - counts.cumsum() + counts).repeat(counts) + np.arange(len(uses))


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
