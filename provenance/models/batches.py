"""Cutting passages into windows that fit the model, and those into batches."""

from collections.abc import Iterator
from typing import NamedTuple

from provenance.scoring.passage import Passage

_OVERLAP = 128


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


def shared_length(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def take_batch(waiting: list[Window], tokens: int, is_packed: bool) -> list[Window]:
    """Remove windows from the end of a list, until they make this many tokens for the model."""
    batch = [waiting.pop()]
    filled = longest = len(batch[0].ids)
    while waiting:
        ids = waiting[-1].ids
        filled += len(ids) - shared_length(ids, batch[-1].ids) if is_packed else longest
        if filled > tokens:
            break
        batch.append(waiting.pop())
    return batch
