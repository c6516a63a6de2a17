"""Blocking work, kept off the loop that answers the editor."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

Result = TypeVar("Result")


class OutdatedError(Exception):
    pass


async def in_thread(work: Callable[[Callable[[], None]], Result]) -> Result:
    """`work` gets a checkpoint that raises once the awaiting task is cancelled.

    Each call has a thread of its own, so an edit never queues behind other work.
    """
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()
    cancelled = threading.Event()

    def checkpoint() -> None:
        if cancelled.is_set():
            raise OutdatedError

    def run() -> None:
        try:
            future.set_result(work(checkpoint))
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    finally:
        cancelled.set()
