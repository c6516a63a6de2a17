"""Cutting texts into windows that fit the model, and those into batches."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from provenance.schemes.scheme import Prediction
from provenance.scoring.passage import TokenIds

WINDOW = 1024
_OVERLAP = 128
_NEARLY_FREE = 1


class Window(NamedTuple):
    text: int
    ids: list[int]
    scored: int
    """How many of the last ids are scored."""
    offset: int
    """Scored tokens of the text that come before these."""


Predicted = list[tuple[Window, Prediction]]


def windows(index: int, text: TokenIds, room: int, lead: list[int]) -> Iterator[Window]:
    """Each token is scored in exactly one window, and each window begins with `lead`."""
    context, offset = text[0][-room * 2 // 3 :], 0
    if context[: len(lead)] != lead:
        context = lead + context
    while tokens := text[1][offset : offset + room - len(context)]:
        yield Window(index, context + tokens, len(tokens), offset)
        offset += len(tokens)
        context = lead + tokens[-min(_OVERLAP, room // 2) :]


def by_text(cut: list[Window], batches: Iterable[Predicted]) -> Iterator[dict[int, Prediction]]:
    """The texts that each batch of these windows completes."""
    parts: defaultdict[int, dict[int, Prediction]] = defaultdict(dict)
    lacking = Counter(window.text for window in cut)
    for batch in batches:
        for window, prediction in batch:
            parts[window.text][window.offset] = prediction
            lacking[window.text] -= 1
        done = {index: parts.pop(index) for index in list(parts) if not lacking[index]}
        yield {at: Prediction.joined(map(it.__getitem__, sorted(it))) for at, it in done.items()}


def covers(cut: list[Window]) -> list[list[Window]]:
    """Groups in which each window is the beginning of the next."""
    groups: list[list[Window]] = []
    for window in sorted(cut, key=lambda window: window.ids):
        if groups and window.ids[: len(last := groups[-1][-1].ids)] == last:
            groups[-1].append(window)
        else:
            groups.append([window])
    return groups


def shared_length(one: list[int], other: list[int]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def take_batch(waiting: list[Window], tokens: int, is_packed: bool) -> list[Window]:
    """Remove windows from the end of a list, until they make about this many tokens."""
    batch = [waiting.pop()]
    filled = longest = len(batch[0].ids)
    while waiting:
        cost = _fresh(waiting[-1], batch[-1]) if is_packed else longest
        if filled + cost / 2 > tokens and cost > _NEARLY_FREE:
            break
        filled += cost
        batch.append(waiting.pop())
    return batch


def even_batches(waiting: list[Window], most: int, workers: int, is_packed: bool) -> Iterator[int]:
    """The size of each next batch as the list shrinks, such that workers finish together."""
    fresh = map(_fresh, waiting[1:], waiting) if is_packed else (len(it.ids) for it in waiting[1:])
    totals = list(itertools.accumulate(fresh, initial=len(waiting[0].ids) if waiting else 0))
    for left in range(workers * math.ceil(totals[-1] / most / workers), 1, -1):
        yield totals[len(waiting) - 1] // left
    yield from itertools.repeat(totals[-1])


def _fresh(window: Window, beside: Window) -> int:
    return len(window.ids) - shared_length(window.ids, beside.ids)
