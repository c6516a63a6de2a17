"""A cache of keys and values that grows in place. transformers' own copies itself at every step."""

from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicLayer


def roomy_cache(config: Any, most_rows: int, most_tokens: int) -> Any:
    """Layers of other kinds, such as sliding windows, stay as they are."""
    cache = transformers.DynamicCache(config=config)
    cache.layers = [
        _RoomyLayer(most_rows, most_tokens) if type(layer) is DynamicLayer else layer
        for layer in cache.layers
    ]
    return cache


class _RoomyLayer(DynamicLayer):  # type: ignore[misc]
    def __init__(self, most_rows: int, most_tokens: int) -> None:
        super().__init__()
        self._most_rows, self._most_tokens, self._length = most_rows, most_tokens, 0
        self._rooms: list[torch.Tensor] = []

    def update(
        self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        if not self._rooms:
            self.lazy_initialization(keys, values)
            self._rooms = [
                it.new_empty((self._most_rows, it.shape[1], self._most_tokens, it.shape[3]))
                for it in (keys, values)
            ]
        start, self._length = self._length, self._length + keys.shape[2]
        for room, new in zip(self._rooms, (keys, values), strict=True):
            room[: len(new), :, start : self._length] = new
        return self._show(len(keys))

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        """Only the rows that change place are copied."""
        moved = (indices != torch.arange(len(indices), device=indices.device)).nonzero()[:, 0]
        for room in self._rooms:
            room[moved, :, : self._length] = room[indices[moved], :, : self._length]
        self._show(len(indices))

    def _show(self, rows: int) -> tuple[torch.Tensor, torch.Tensor]:
        self.keys, self.values = (room[:rows, :, : self._length] for room in self._rooms)
        return self.keys, self.values
