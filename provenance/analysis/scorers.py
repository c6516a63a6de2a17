"""The loaded models, which analysers share."""

import json
import threading
from typing import TYPE_CHECKING

from provenance.evidence import Caller
from provenance.models.files import ModelFiles

if TYPE_CHECKING:
    from provenance.models.scorer import Scorer

_MOST_LOADED = 3


class Scorers:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loaded: dict[str, tuple[str, Scorer]] = {}

    def get(self, files: ModelFiles, device: str, dtype: str, caller: Caller) -> "Scorer":
        key = json.dumps([files.identity(weights=True), device, dtype])
        if key not in self._loaded:
            caller.device(None)
        with self._lock:
            loaded = self._loaded.pop(key, None)
            if loaded is None:
                from provenance.models.scorer import load_scorer

                for oldest in list(self._loaded)[: -_MOST_LOADED + 1]:
                    del self._loaded[oldest]
                loaded = files.name, load_scorer(files, device, dtype)
            self._loaded[key] = loaded
        caller.device(loaded[1].device)
        return loaded[1]

    def describe(self) -> list[dict[str, str]]:
        loaded = list(self._loaded.values())
        return [{"model": name, "device": scorer.device} for name, scorer in loaded]
