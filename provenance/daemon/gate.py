"""Who has the model: the most urgent request, and of those the oldest."""

import itertools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from provenance.evidence import Priority


class AbandonedError(Exception):
    pass


class PriorityGate:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._tickets: set[tuple[Priority, int]] = set()
        self._numbers = itertools.count()

    @contextmanager
    def join(self, priority: Priority, abandoned: threading.Event) -> Iterator[Callable[[], None]]:
        """Gives a checkpoint, which waits for as long as another request comes first."""
        ticket = priority, next(self._numbers)

        def checkpoint() -> None:
            with self._changed:
                while not abandoned.is_set() and min(self._tickets, default=ticket) < ticket:
                    self._changed.wait(0.5)
            if abandoned.is_set():
                raise AbandonedError

        with self._changed:
            self._tickets.add(ticket)
        try:
            yield checkpoint
        finally:
            with self._changed:
                self._tickets.remove(ticket)
                self._changed.notify_all()
