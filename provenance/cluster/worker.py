"""The actor that holds one model."""

import os
import socket
from typing import TYPE_CHECKING

from provenance.errors import describe
from provenance.models.batches import Predictions
from provenance.models.files import find_model
from provenance.scoring.passage import Passage

if TYPE_CHECKING:
    from provenance.models.scorer import Scorer


class ModelActor:
    def __init__(self, model: str, device: str, dtype: str, download: bool) -> None:
        self._model, self._device, self._dtype, self._download = model, device, dtype, download
        self._scorer: Scorer | None = None

    def name(self) -> str:
        return f"process {os.getpid()} on {socket.gethostname()}"

    def predict(self, passages: list[Passage], candidates: int) -> Predictions | str:
        """A failure comes back as its message, which keeps source out of the cluster's logs."""
        from provenance.models.scorer import load_scorer

        try:
            if self._scorer is None:
                files = find_model(self._model, weights=True, download=self._download)
                self._scorer = load_scorer(files, self._device, self._dtype)
            batches = self._scorer.predict(passages, candidates=candidates)
            return [prediction for batch in batches for prediction in batch]
        except Exception as error:
            return describe(error)
