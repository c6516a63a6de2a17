"""How a job tells of its progress."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

Advance = Callable[[int], object]
Stage = Callable[[str, int], AbstractContextManager[Advance]]
"""Opens a progress bar, given its title and total."""


def no_progress(title: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _: None)


class OutOfTimeError(Exception):
    """Raised by a request's checkpoint to settle for the results so far."""


def until(seconds: float) -> Callable[[], None]:
    """A checkpoint that allows this long from now."""
    deadline = time.monotonic() + seconds

    def checkpoint() -> None:
        if time.monotonic() > deadline:
            raise OutOfTimeError

    return checkpoint
