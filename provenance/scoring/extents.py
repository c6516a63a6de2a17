"""Which lines of an excerpt the assistant may have written, with chances that ignore the key."""

import math
from typing import NamedTuple

import numpy as np

from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Candidates
from provenance.scoring.passage import Passage

_SHORTEST_WINDOW = 5
_MOST_WINDOWS = 64
_ODDS_PER_NAT = 0.35
_LONGEST_ODDS = 2.3


class Extent(NamedTuple):
    start: int
    stop: int
    """Lines, counted from 0."""
    chance: float


def oddities(candidates: Candidates) -> Floats:
    """[tokens]: how much more each surprises the scorer than its own samples would."""
    logs = np.maximum(candidates.log_probabilities, -8)
    return (candidates.probabilities(1) * logs).sum(axis=1) - logs[:, 0]


def endings(passage: Passage, oddity: Floats | None) -> list[Extent]:
    """All of it, or what follows the docstring: likelier if that reads like a person's."""
    excerpt, lines = passage.excerpt, len(passage.line_starts) - 1
    if not excerpt.signature_lines < excerpt.head_lines < lines:
        return [Extent(0, lines, 1)]
    docstring = slice(*map(passage.first_token_of, (excerpt.signature_lines, excerpt.head_lines)))
    log_odds = 0 if oddity is None else _ODDS_PER_NAT * float(oddity[docstring].sum())
    whole = 1 / (1 + math.exp(np.clip(log_odds, -_LONGEST_ODDS, _LONGEST_ODDS)))
    return [Extent(0, lines, whole), Extent(excerpt.head_lines, lines, 1 - whole)]


def windows(passage: Passage) -> list[Extent]:
    """Runs of lines in a long function. Their chances are against 1 for all the endings."""
    first, lines = passage.excerpt.signature_lines, len(passage.line_starts) - 1
    scales: list[list[tuple[int, int]]] = []
    length = _SHORTEST_WINDOW
    while 2 * length <= lines - first:
        steps = math.ceil(3 * (lines - first - length) / length)
        starts = np.linspace(first, lines - length, steps + 1).round().astype(int).tolist()
        scales.append([(start, start + length) for start in starts])
        length *= 2
    while sum(map(len, scales)) > _MOST_WINDOWS:
        del scales[0]
    total = min((lines - max(first, passage.excerpt.head_lines)) / 50, 1) ** 2
    return [
        Extent(*run, total / len(scales) / len(runs)) for runs in scales for run in runs if total
    ]
