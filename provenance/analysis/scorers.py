"""The loaded models, which analysers share."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from provenance.evidence import RequestContext
from provenance.models.files import ModelFiles

if TYPE_CHECKING:
    from provenance.models.batches import Predictions
    from provenance.schemes.arrays import Device
    from provenance.scoring.passage import Passage


class Scorer(Protocol):
    """A model, in this process or on a cluster."""

    device: str
    arrays: "Device"

    def predict(
        self, passages: "Sequence[Passage]", checkpoint: Callable[[], object], candidates: int
    ) -> "Iterator[Predictions]": ...


class Scorers:
    most_loaded = 3
    workers = 1

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[str, tuple[str, Scorer]] = {}

    def get(self, files: ModelFiles, device: str, dtype: str, request: RequestContext) -> Scorer:
        key = json.dumps([files.identity(weights=True), device, dtype])
        if key not in self._loaded:
            request.device(None)
        with self._lock:
            loaded = self._loaded.pop(key, None)
            if loaded is None:
                for oldest in list(self._loaded)[: -self.most_loaded + 1]:
                    del self._loaded[oldest]
                loaded = files.name, self.load(files, device, dtype)
            self._loaded[key] = loaded
        request.device(loaded[1].device)
        return loaded[1]

    def load(self, files: ModelFiles, device: str, dtype: str) -> Scorer:
        from provenance.models.scorer import load_scorer

        return load_scorer(files, device, dtype)

    def precision(self, files: ModelFiles, device: str, dtype: str) -> str:
        """The dtype that `load` would choose."""
        from provenance.models.loading import precision

        return precision(files, device, dtype)

    def describe(self) -> list[dict[str, str]]:
        loaded = list(self._loaded.values())
        return [{"model": name, "device": scorer.device} for name, scorer in loaded]
