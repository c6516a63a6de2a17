"""Cutting passages into windows that fit the model, and grouping those by length."""

from collections.abc import Iterator
from typing import NamedTuple

from provenance.scoring.passage import Passage

_OVERLAP = 128
_MOST_PADDING = 0.1


class Window(NamedTuple):
    passage: int
    ids: list[int]
    scored: int
    """How many of the last ids are scored."""
    offset: int
    """Scored tokens of the passage that come before these."""


def windows(index: int, passage: Passage, room: int) -> Iterator[Window]:
    """Each token is scored in exactly one window."""
    context, offset = passage.context[-room // 2 :], 0
    while tokens := passage.tokens[offset : offset + room - len(context)]:
        yield Window(index, context + tokens, len(tokens), offset)
        offset += len(tokens)
        context = tokens[-min(_OVERLAP, room // 2) :]


def take_batch(by_length: list[Window], tokens: int) -> list[Window]:
    """Remove the longest windows from a sorted list, up to a number of padded tokens."""
    longest = len(by_length[-1].ids)
    batch = [
        window
        for window in by_length[-max(1, tokens // longest) :]
        if len(window.ids) >= (1 - _MOST_PADDING) * longest
    ]
    del by_length[-len(batch) :]
    return batch
