"""What the jobs share: gather every span first, then score them with a known total."""

import pickle
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol, TypeVar

from provenance.evidence import Evidence
from provenance.source.spans import Span

Item = TypeVar("Item")
Advance = Callable[[int], object]
Stage = Callable[[str, int], AbstractContextManager[Advance]]
"""Opens a progress bar, given its title and total."""


class Measurer(Protocol):
    def measure(self, spans: Iterable[Span], progress: Advance) -> Iterator[Evidence]: ...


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


def measure_all(
    measurer: Measurer, spans: Callable[[], Iterable[Span]], stage: Stage
) -> list[Evidence]:
    with stage("Scoring", sum(len(span.text) for span in spans())) as advance:
        return list(measurer.measure(spans(), advance))
