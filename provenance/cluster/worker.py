"""The actor that holds one model."""

import os
import socket
from typing import TYPE_CHECKING

from provenance.errors import describe
from provenance.models.files import find_model
from provenance.schemes.scheme import Prediction
from provenance.scoring.passage import TokenIds

if TYPE_CHECKING:
    from provenance.models.runner import ModelRunner


class ModelActor:
    def __init__(self, model: str, device: str, dtype: str, download: bool) -> None:
        self._model, self._device, self._dtype, self._download = model, device, dtype, download
        self._runner: ModelRunner | None = None

    def name(self) -> str:
        return f"process {os.getpid()} on {socket.gethostname()}"

    def predict(self, texts: list[TokenIds], candidates: int) -> dict[int, Prediction] | str:
        """A failure comes back as its message, which keeps source out of the cluster's logs."""
        from provenance.models.runner import load_runner

        try:
            if self._runner is None:
                files = find_model(self._model, weights=True, download=self._download)
                self._runner = load_runner(files, self._device, self._dtype)
            batches = self._runner.predict(texts, candidates)
            return {index: found for batch in batches for index, found in batch.items()}
        except Exception as error:
            return describe(error)
