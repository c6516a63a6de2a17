"""Scoring what a walk has found while it goes on. The results wait in the cache."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from provenance.jobs.job import Job
from provenance.jobs.measuring import Measuring
from provenance.jobs.progress import OutOfTimeError, no_progress
from provenance.jobs.screening import is_bulk, measure_for
from provenance.jobs.texts import Texts
from provenance.source.units import Unit


class HeadStart:
    """It does only what the examination would, and drops what is unfinished when the walk ends."""

    def __init__(self, texts: Texts, job: Job) -> None:
        self._job, self._is_over = job, threading.Event()
        caller = job.caller._replace(checkpoint=self._checkpoint)
        self._measuring = Measuring(replace(job, stage=no_progress, caller=caller), texts)
        self._thread = ThreadPoolExecutor(1)
        self._work: list[Future[None]] = []
        self._waiting: list[Unit] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._is_over.set()
        self._thread.shutdown()
        for work in self._work if failure is None else ():
            work.result()

    def offer(self, choose: Callable[[], list[Unit]]) -> None:
        """`choose` gives units that are sure to be examined. It is called in another thread."""
        if self._job.use_cache and self._job.settings.has_scorer:
            self._work.append(self._thread.submit(self._measure, choose))

    def _measure(self, choose: Callable[[], list[Unit]]) -> None:
        if self._is_over.is_set():
            return
        self._waiting += choose()
        if is_bulk(self._waiting):  # Until then, it is not known whether the run is screened.
            units, self._waiting = self._waiting, []
            try:
                measure_for(units, self._measuring)([unit] for unit in units)
            except Exception:
                self._is_over.set()
                raise

    def _checkpoint(self) -> None:
        self._job.caller.checkpoint()
        if self._is_over.is_set():
            raise OutOfTimeError
