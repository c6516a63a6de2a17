"""The last few windows that ran alone, so that an edit costs only the tokens after it."""

import copy
from collections import deque
from typing import NamedTuple

import transformers

from provenance.models.batches import Window
from provenance.schemes.scheme import Candidates

_KEPT = 2


class Head(NamedTuple):
    """The start of a window that need not be run again."""

    state: transformers.DynamicCache
    candidates: Candidates
    rest: Window


class RecentWindows:
    def __init__(self) -> None:
        self._kept: deque[tuple[Window, transformers.DynamicCache, Candidates]] = deque(
            maxlen=_KEPT
        )

    def keep(
        self, window: Window, state: transformers.DynamicCache, candidates: Candidates
    ) -> None:
        self._kept.append((window, state, candidates))

    def head_of(self, window: Window) -> Head | None:
        kept = [(_reusable(window, item[0]), *item) for item in list(self._kept)]
        if not kept:
            return None
        rows, earlier, state, candidates = max(kept, key=lambda item: item[0])
        if rows <= 0:
            return None
        rest = window._replace(
            ids=window.ids[rows - window.scored - 1 :], scored=window.scored - rows
        )
        state = copy.deepcopy(state)
        if rows < earlier.scored:
            state.crop(rows - earlier.scored)
        return Head(state, candidates.rows(slice(rows)), rest)


def _reusable(window: Window, earlier: Window) -> int:
    """How many scored tokens the two begin with, leaving at least one to run."""
    context = len(window.ids) - window.scored
    if context != len(earlier.ids) - earlier.scored:
        return 0
    pairs = list(zip(window.ids[:-1], earlier.ids, strict=False))
    shared = next((index for index, (new, old) in enumerate(pairs) if new != old), len(pairs))
    return shared - context
