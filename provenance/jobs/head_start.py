"""Scoring what a walk has found while it goes on. The results wait in the cache."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Self

from provenance.config.settings import Settings
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.measuring import Measuring
from provenance.jobs.progress import OutOfTimeError, no_progress
from provenance.jobs.screening import is_bulk, measure_for
from provenance.source.units import Unit


class HeadStart:
    """It does only what the examination would, and drops what is unfinished when the walk ends."""

    def __init__(self, texts: ExcerptStore, job: Job) -> None:
        self._job, self._is_over = job, threading.Event()
        request = job.request._replace(checkpoint=self._checkpoint)
        self._quiet_job, self._texts = replace(job, stage=no_progress, request=request), texts
        self._thread = ThreadPoolExecutor(1)
        self._work: list[Future[None]] = []
        self._waiting: dict[Unit, Settings] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._is_over.set()
        self._thread.shutdown()
        for work in self._work if failure is None else ():
            work.result()

    def offer(self, units: list[Unit], settings_of: Callable[[Unit], Settings]) -> None:
        """Units that are sure to be examined."""
        job = self._job
        self._waiting |= {unit: settings_of(unit) for unit in units if not job.accepts(unit)}
        # Until then, it is not known whether the run is screened.
        if job.use_cache and job.most_characters is None and is_bulk(self._waiting):
            self._work.append(self._thread.submit(self._measure, self._waiting))
            self._waiting = {}

    def _measure(self, units: dict[Unit, Settings]) -> None:
        measure = measure_for(units, self._job)
        try:
            for settings in set(units.values()):
                if settings.has_scorer and not self._is_over.is_set():
                    own = ([unit] for unit in units if units[unit] == settings)
                    measure(Measuring(self._quiet_job, self._texts, settings), own)
        except Exception:
            self._is_over.set()
            raise

    def _checkpoint(self) -> None:
        self._job.request.checkpoint()
        if self._is_over.is_set():
            raise OutOfTimeError
