"""Cutting a stream of work into pieces, and letting its stages overlap."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_POLL_SECONDS = 0.05


def chunks(items: Iterable[Item], size: Callable[[Item], int], full: int) -> Iterator[list[Item]]:
    chunk: list[Item] = []
    filled = 0
    for item in items:
        chunk.append(item)
        filled += size(item)
        if filled >= full:
            yield chunk
            chunk, filled = [], 0
    if chunk:
        yield chunk


def ahead(items: Iterator[Item]) -> Generator[Item]:
    """The same items. While one is in use, another thread makes the next."""
    with ThreadPoolExecutor(1) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


def in_order(
    executor: Executor,
    work: Callable[[Item], Result],
    items: Iterable[Item],
    at_once: int,
    checkpoint: Callable[[], object] = lambda: None,
) -> Generator[Result]:
    """Like `Executor.map`, but it takes only a few items ahead of its reader."""
    running: deque[Future[Result]] = deque()

    def oldest() -> Result:
        checkpoint()
        while not wait([running[0]], _POLL_SECONDS).done:
            checkpoint()
        return running.popleft().result()

    try:
        for item in items:
            running.append(executor.submit(work, item))
            while running and (len(running) >= at_once or running[0].done()):
                yield oldest()
        while running:
            yield oldest()
    finally:
        for future in running:
            future.cancel()


class Threads(Executor):
    """A new thread for each task. None keeps the program from ending, as a pool's would."""

    def submit(self, work: Callable[..., Result], /, *given: Any, **named: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(work(*given, **named))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        return future
