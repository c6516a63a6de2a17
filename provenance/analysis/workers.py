"""Processes that share a large job's tokenising and testing, which threads could not."""

import functools
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil

from provenance import process
from provenance.analysis.tester import Tester
from provenance.flow import Result

_MOST = 16


def worker_count() -> int:
    """0 for a program that calls the API, whose main module a new process would run again."""
    own = psutil.Process()
    cores = len(own.cpu_affinity()) if hasattr(own, "cpu_affinity") else os.cpu_count() or 1
    return min(cores, _MOST) if cores > 1 and process.is_ours() else 0


@functools.cache
def workers() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(worker_count(), multiprocessing.get_context("spawn"), _start)


def in_worker(recipe: bytes, method: Callable[..., Result], arguments: Sequence[Any]) -> Result:
    """`recipe` is a `Tester`'s arguments, pickled. Its keys travel by the pool's pipe alone."""
    return method(_tester(recipe), *arguments)


@functools.lru_cache(4)
def _tester(recipe: bytes) -> Tester:
    return Tester(*pickle.loads(recipe))


def _start() -> None:
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # There is a worker for each core already.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent says when to stop.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
