"""What the jobs share: gather every span first, then score them with a known total."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TypeVar

from provenance.evidence import PATIENT, Caller, Evidence, Excerpt, Measurer

_CHARACTERS_AT_ONCE = 2**18

Item = TypeVar("Item")
Advance = Callable[[int], object]
Stage = Callable[[str, int], AbstractContextManager[Advance]]
"""Opens a progress bar, given its title and total."""


def no_progress(title: str, total: int) -> AbstractContextManager[Advance]:
    return nullcontext(lambda _: None)


@contextmanager
def spooled(items: Iterable[Item]) -> Iterator[Callable[[], Iterator[Item]]]:
    """Park items in a nameless temporary file, so that a long history's text is not in memory."""
    with tempfile.TemporaryFile() as file:
        count = 0
        for item in items:
            pickle.dump(item, file)
            count += 1

        def replay() -> Iterator[Item]:
            file.seek(0)
            return (pickle.load(file) for _ in range(count))

        yield replay


class OutOfTimeError(Exception):
    """Raised by a caller's checkpoint to settle for the results so far."""


def measure_all(
    measurer: Measurer,
    excerpts: Callable[[], Iterable[Excerpt]],
    stage: Stage,
    caller: Caller = PATIENT,
) -> dict[int, Evidence]:
    """Evidence by index: all of it, unless the caller runs out of time."""
    results: dict[int, Evidence] = {}
    total = sum(len(excerpt.text) for excerpt in excerpts())
    with stage("Scoring", total) as advance, suppress(OutOfTimeError):
        for chunk in chunks(excerpts(), _CHARACTERS_AT_ONCE):
            first = len(results)
            for index, evidence in measurer.measure(chunk, caller):
                results[first + index] = evidence
                advance(len(chunk[index].text))
    return results


def chunks(excerpts: Iterable[Excerpt], characters: int) -> Iterator[list[Excerpt]]:
    chunk: list[Excerpt] = []
    filled = 0
    for excerpt in excerpts:
        chunk.append(excerpt)
        filled += len(excerpt.text)
        if filled >= characters:
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk
