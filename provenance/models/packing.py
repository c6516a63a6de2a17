"""Running many token sequences as one, without padding and with shared beginnings run once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from provenance.models.attention import Attention
from provenance.models.batches import shared_length
from provenance.models.int8 import attention_dtype
from provenance.schemes.streams import Ids

_ATTENTION = "provenance"


class Pack:
    """Each distinct prefix of the rows has a slot, and the model runs over the slots.

    A pack may build on an earlier one that was kept: what the two share is not run again.
    """

    def __init__(
        self, rows: Sequence[list[int]], earlier: "Pack | None" = None, keep: bool = False
    ) -> None:
        self._earlier = earlier
        self.known: list[tuple[list[int], Ids]] = list(earlier.known) if earlier else []
        """Rows, each with its slots."""
        self.size: int = earlier.size if earlier else 0
        self._ids: list[int] = []
        self._positions: list[int] = []
        self._fresh: list[tuple[Ids, int]] = []
        self.slots = [self._place(row) for row in rows]
        self._kept: dict[object, torch.Tensor] | None = {} if keep else None

    def _place(self, row: list[int]) -> Ids:
        # Without an earlier pack, rows come sorted, so the last shares the most.
        others = self.known if self._earlier else self.known[-1:]
        heads = (slots[: shared_length(row, other)] for other, slots in others)
        head = max(heads, key=len, default=np.zeros(0, dtype=np.int64))
        slots = np.concatenate([head, self.size + np.arange(len(row) - len(head))])
        if len(head) < len(row):
            self._ids += row[len(head) :]
            self._positions += range(len(head), len(row))
            self.size += len(row) - len(head)
            self._fresh.append((slots, len(head)))
            self.known.append((row, slots))
        return slots

    def run(self, model: transformers.PreTrainedModel) -> torch.Tensor:
        """[slots, hidden size]"""
        if not self._ids and self._earlier and self._earlier._kept:
            self._kept, self._earlier = self._earlier._kept, None
            return self._kept["hidden"]
        dtype = attention_dtype(model)
        attention = Attention(self._fresh, model.device, dtype)

        def attend(layer: object, inputs: Sequence[torch.Tensor], scaling: float) -> torch.Tensor:
            key, value = (self._with_earlier((layer, it), inputs[it].to(dtype)) for it in (1, 2))
            return attention(inputs[0], key, value, scaling)

        ids, positions = torch.tensor([[self._ids], [self._positions]], device=model.device)
        output = model.base_model(
            input_ids=ids, position_ids=positions, use_cache=False, attend=attend
        )
        hidden = self._with_earlier("hidden", output[0][0])
        self._earlier = None
        return hidden

    def _with_earlier(self, name: object, fresh: torch.Tensor) -> torch.Tensor:
        if self._earlier and self._earlier._kept:
            fresh = torch.cat([self._earlier._kept[name], fresh])
        if self._kept is not None:
            self._kept[name] = fresh
        return fresh


def enable_packing(model: transformers.PreTrainedModel, window: int) -> bool:
    """Switch to our attention, if it gives what the model's own does."""
    config = model.config.get_text_config()
    reaches = (getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size"))
    is_local = any(reach and reach < window for reach in reaches)
    if is_local or not getattr(model, "_supports_attention_backend", False):
        return False
    rows = [[5, 6, 7, 8, 9, 10], [5, 6, 11, 12, 13, 14], [15, 16, 17, 18, 19, 20]]
    ids = torch.tensor(rows, device=model.device)
    expected = model.base_model(input_ids=ids, use_cache=False)[0].flatten(0, 1).float()
    own, model.config._attn_implementation = model.config._attn_implementation, _ATTENTION
    pack = Pack(rows)
    try:
        packed = pack.run(model)[torch.from_numpy(np.concatenate(pack.slots))]
        if (packed - expected).norm() < expected.norm() / 20:
            return True
    except (_NotPlainError, RuntimeError, TypeError):
        pass
    model.config._attn_implementation = own
    return False


class _NotPlainError(Exception):
    """The model's attention has more to it than ours."""


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *_: object,
    scaling: float | None = None,
    attend: Callable[..., torch.Tensor] | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if attend is None or any(options.get(name) is not None for name in ("softcap", "s_aux")):
        raise _NotPlainError
    inputs = [part[0].transpose(0, 1) for part in (query, key, value)]
    return attend(module, inputs, scaling or query.shape[-1] ** -0.5)[None], None


transformers.AttentionInterface.register(_ATTENTION, _attention)
