"""Sharing texts among workers, and giving a dead worker's to the others."""

import functools
import logging
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, NamedTuple

from provenance.analysis.local_scorer import MOST_CANDIDATES, MOST_LOADED
from provenance.cluster.worker import ModelActor
from provenance.errors import ProvenanceError
from provenance.evidence import RequestContext
from provenance.identity import code_digest
from provenance.models.files import ModelFiles, Runtime
from provenance.schemes.arrays import HOST
from provenance.schemes.scheme import Prediction
from provenance.scoring.passage import TokenIds

os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
try:
    import ray
except ImportError as error:
    raise ProvenanceError('--ray needs the extra: in a clone, run pip install ".[ray]"') from error

_CPUS_A_WORKER = 4
_MOST_TEXTS = 128
_TRIES = 3
_PATIENCE_SECONDS = 300
_DEATHS = (
    ray.exceptions.RayActorError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.ObjectLostError,
)


@contextmanager
def connect(address: str, workers: int | None, download: bool) -> Iterator["ClusterScorers"]:
    with redirect_stdout(sys.stderr):  # Ray tells of a death there, in the middle of our report.
        try:
            _join(address)
            yield ClusterScorers(workers, download)
        finally:
            ray.shutdown()


def _join(address: str) -> None:
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, include_dashboard=False)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise ProvenanceError(f"cannot reach Ray at {address}: {error}") from error


class ClusterScorers:
    """A worker for each GPU, or else for every four CPUs of a node."""

    def __init__(self, workers: int | None, download: bool) -> None:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        cpus, gpus = ([int(node.get(kind, 0)) for node in nodes] for kind in ("CPU", "GPU"))
        if not any(cpus):
            raise ProvenanceError("the Ray cluster has no CPUs for workers. Add a node.")
        usual = sum(gpus) or sum(max(count // _CPUS_A_WORKER, 1) for count in cpus if count)
        self.workers = workers or usual
        self.lost: list[str] = []
        self._download, self._pool = download, functools.cache(self._new_pool)
        self._gpus = min(sum(gpus) / self.workers, 1)
        self._threads = max(min(sum(cpus) // self.workers, max(cpus), _CPUS_A_WORKER), 1)

    def __call__(self, files: ModelFiles, runtime: Runtime) -> "WorkerPool":
        return self._pool(files, runtime.device, runtime.dtype)

    def _new_pool(self, files: ModelFiles, device: str, dtype: str) -> "WorkerPool":
        # A share is reserved for each model that may be loaded, so that none waits for ever.
        actor: Any = ray.remote(ModelActor).options(
            num_cpus=0,
            num_gpus=0 if device == "cpu" else self._gpus / MOST_LOADED,
            scheduling_strategy="SPREAD",
            runtime_env={"env_vars": {"OMP_NUM_THREADS": str(self._threads)}},
        )
        # Each worker chooses the dtype for its own hardware.
        identity = code_digest("models"), files.identity(weights=True), device, dtype, "a cluster"
        start = functools.partial(actor.remote, files.name, device, dtype, self._download)
        return WorkerPool(identity, start, self.workers, self.lost)


class Worker(NamedTuple):
    actor: Any
    name: Any
    """A reference to it."""

    def __str__(self) -> str:
        with suppress(ray.exceptions.RayError):
            return f"the worker in {ray.get(self.name, timeout=1)}"
        return "a worker that was still starting"


class _Share(NamedTuple):
    indices: Sequence[int]
    deaths: int = 0


class WorkerPool:
    """A `Scorer`."""

    arrays, most_candidates = HOST, MOST_CANDIDATES

    def __init__(
        self, identity: object, start: Callable[[], Any], workers: int, lost: list[str]
    ) -> None:
        self.identity, self._start, self._workers, self._lost = identity, start, workers, lost
        self._idle: list[Worker] = []

    def predict(
        self, texts: Sequence[TokenIds], candidates: int, request: RequestContext
    ) -> Iterator[dict[int, Prediction]]:
        self._idle = self._idle or [self._spawn() for _ in range(self._workers)]
        size = min(len(texts) // (4 * len(self._idle)) + 1, _MOST_TEXTS)
        indices = range(len(texts))
        waiting = deque(_Share(indices[start : start + size]) for start in indices[::size])
        running: dict[Any, tuple[Worker, _Share]] = {}
        try:
            for batch in self._share_out(texts, candidates, waiting, running):
                yield batch
                request.checkpoint()
        finally:  # If the work is abandoned, its workers serve the next request.
            self._idle += (worker for worker, _ in running.values())

    def _share_out(
        self,
        texts: Sequence[TokenIds],
        candidates: int,
        waiting: deque[_Share],
        running: dict[Any, tuple[Worker, _Share]],
    ) -> Iterator[dict[int, Prediction]]:
        while waiting or running:
            while waiting and self._idle:
                worker, share = self._idle.pop(), waiting.popleft()
                own = [texts[index] for index in share.indices]
                running[worker.actor.predict.remote(own, candidates)] = worker, share
            done = self._next_done(running)
            worker, share = running.pop(done)
            try:
                results = ray.get(done)
            except _DEATHS as error:
                self._replace(worker, share, error)
                waiting.appendleft(share._replace(deaths=share.deaths + 1))
                continue
            if isinstance(results, str):
                raise ProvenanceError(f"{worker} failed: {results}")
            self._idle.append(worker)
            yield {share.indices[index]: found for index, found in results.items()}

    def _next_done(self, running: dict[Any, tuple[Worker, _Share]]) -> Any:
        while not (done := ray.wait(list(running), timeout=_PATIENCE_SECONDS)[0]):
            if not ray.wait([worker.name for worker, _ in running.values()], timeout=0)[0]:
                raise ProvenanceError("Ray does not start our workers. See `ray status`.")
        return done[0]

    def _spawn(self) -> Worker:
        actor = self._start()
        return Worker(actor, actor.name.remote())

    def _replace(self, worker: Worker, share: _Share, error: Exception) -> None:
        self._lost.append(str(worker))
        if share.deaths + 1 == _TRIES:
            raise ProvenanceError(
                f"Ray's workers keep dying, the last being {worker}. Check that each node has "
                "provenance and enough memory. The results so far are in the cache."
            ) from error
        logging.getLogger(__name__).warning("%s died, and another takes over its work", worker)
        ray.kill(worker.actor)
        self._idle.insert(0, self._spawn())
