"""The scorer that runs in this process. Quick to import: torch comes with the first model."""

import json
import platform
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from provenance import process
from provenance.cache import Cache, address
from provenance.config.folders import cache_folder
from provenance.evidence import RequestContext
from provenance.identity import code_digest
from provenance.models.files import ModelFiles, Runtime

if TYPE_CHECKING:
    from provenance.models.runner import ModelRunner
    from provenance.schemes.arrays import Device
    from provenance.schemes.scheme import Prediction
    from provenance.scoring.passage import TokenIds

MOST_LOADED = 3
MOST_CANDIDATES = 512


class LocalScorers:
    """Makes scorers, which share the models that were used last."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[str, tuple[str, ModelRunner]] = {}

    def __call__(self, files: ModelFiles, runtime: Runtime) -> "LocalScorer":
        return LocalScorer(self, files, runtime)

    def runner(self, files: ModelFiles, runtime: Runtime, request: RequestContext) -> "ModelRunner":
        key = json.dumps([files.identity(weights=True), runtime.device, runtime.dtype])
        if key not in self._loaded:
            request.device(None)
        with self._lock:
            loaded = self._loaded.pop(key, None)
            if loaded is None:
                for oldest in list(self._loaded)[: -MOST_LOADED + 1]:
                    del self._loaded[oldest]
                loaded = files.name, self.load(files, runtime.device, runtime.dtype)
            self._loaded[key] = loaded
        request.device(loaded[1].device)
        return loaded[1]

    def load(self, files: ModelFiles, device: str, dtype: str) -> "ModelRunner":
        with process.importing():
            from provenance.models.runner import load_runner

        return load_runner(files, device, dtype)

    def describe(self) -> list[dict[str, str]]:
        return [{"model": name, "device": it.device} for name, it in list(self._loaded.values())]


class LocalScorer:
    most_candidates = MOST_CANDIDATES

    def __init__(self, models: LocalScorers, files: ModelFiles, runtime: Runtime) -> None:
        from provenance.schemes.arrays import HOST

        self._models, self._files, self._runtime = models, files, runtime
        self.arrays: Device = HOST

    @property
    def identity(self) -> object:
        from importlib import metadata

        import psutil

        files, device, dtype = self._files, self._runtime.device, self._runtime.dtype
        code = code_digest("models"), *map(metadata.version, ("torch", "transformers"))
        asked = [code, files.identity(weights=True), device]
        # Only torch can say what "auto" comes to, and it is slow to import. So its answer is kept.
        boot = platform.node(), psutil.boot_time() // 60, process.variable("CUDA_VISIBLE_DEVICES")
        cache = Cache(cache_folder() if self._runtime.use_cache else None)
        at = address(json.dumps([asked, dtype, boot]))
        known = cache.get([at]).get(at)
        if known is None or sys.modules.get("torch"):
            with process.importing():
                from provenance.models.loading import precision

            known = precision(files, device, dtype)
            cache.put({at: known})
        return asked, known

    def predict(
        self, texts: "Sequence[TokenIds]", candidates: int, request: RequestContext
    ) -> "Iterator[dict[int, Prediction]]":
        runner = self._models.runner(self._files, self._runtime, request)
        self.arrays = runner.arrays
        return runner.predict(texts, candidates, request.checkpoint)
