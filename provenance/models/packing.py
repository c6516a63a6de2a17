"""Running many token sequences as one, without padding and with shared beginnings run once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import transformers

from provenance.models.batches import shared_length
from provenance.schemes.streams import Ids

_ATTENTION = "provenance"
_ROUND_LENGTH = 32
_MOST_PADDING = 0.25


class Pack:
    """Each distinct prefix of the rows has a slot, and the model runs over the slots.

    A pack may build on an earlier one that was kept: what the two share is not run again.
    """

    def __init__(
        self, rows: Sequence[list[int]], earlier: "Pack | None" = None, keep: bool = False
    ) -> None:
        self._earlier = earlier
        self._inherited: int = earlier.size if earlier else 0
        self.known: list[tuple[list[int], Ids]] = list(earlier.known) if earlier else []
        """Rows, each with its slots."""
        self.size: int = self._inherited
        self._ids: list[int] = []
        self._positions: list[int] = []
        self._fresh: list[tuple[Ids, int]] = []
        self.slots = [self._place(row) for row in rows]
        self._kept: dict[object, torch.Tensor] | None = {} if keep else None
        self._groups: list[tuple[torch.Tensor, torch.Tensor, torch.Tensor]] = []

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
        self._groups = list(self._attention_groups(model.device))
        ids, positions = torch.tensor([[self._ids], [self._positions]], device=model.device)
        output = model.base_model(input_ids=ids, position_ids=positions, use_cache=False, pack=self)
        hidden = self._with_earlier("hidden", output[0][0])
        self._earlier = None
        return hidden

    def _attention_groups(
        self, device: torch.device
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:
        """Rows of slots, the places in them that are fresh, and those places' slots.

        Attention alone is padded, on the right, where a causal model cannot see it.
        """
        waiting = sorted(self._fresh, key=lambda fresh: len(fresh[0]))
        while waiting:
            least = len(waiting[-1][0]) * (1 - _MOST_PADDING)
            count = 1 if device.type == "cpu" else sum(len(slots) >= least for slots, _ in waiting)
            group, waiting = waiting[-count:], waiting[:-count]
            width = -(-len(group[-1][0]) // _ROUND_LENGTH) * _ROUND_LENGTH
            table, is_fresh = np.zeros((count, width), np.int64), np.zeros((count, width), np.bool_)
            for number, (slots, start) in enumerate(group):
                table[number, : len(slots)] = slots
                is_fresh[number, start : len(slots)] = True
            parts = table, np.flatnonzero(is_fresh), table[is_fresh] - self._inherited
            rows, places, targets = (torch.from_numpy(part).to(device) for part in parts)
            yield rows, places, targets

    def attend(
        self, layer: object, inputs: Sequence[torch.Tensor], scaling: float | None
    ) -> torch.Tensor:
        """From query, key and value of [fresh slots, heads, size]."""
        query = inputs[0]
        key, value = (self._with_earlier((layer, part), inputs[part]) for part in (1, 2))
        output = query.new_empty(*query.shape[:2], value.shape[2])
        for rows, places, targets in self._groups:
            own = (rows - self._inherited).clamp_(min=0)
            mixed = torch.nn.functional.scaled_dot_product_attention(
                _rows_of(query, own),
                _rows_of(key, rows),
                _rows_of(value, rows),
                is_causal=True,
                scale=scaling,
                enable_gqa=True,
            )
            output.index_copy_(
                0, targets, mixed.transpose(1, 2).flatten(0, 1).index_select(0, places)
            )
        return output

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
    if is_local or not model._supports_attention_backend:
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
    except (_NotPlainError, RuntimeError):
        pass
    model.config._attn_implementation = own
    return False


class _NotPlainError(Exception):
    """The model's attention has more to it than ours."""


def _rows_of(slots: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """[rows, heads, length, size]"""
    return slots.index_select(0, rows.flatten()).unflatten(0, rows.shape).transpose(1, 2)


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *_: object,
    scaling: float | None = None,
    pack: Pack | None = None,
    **options: Any,
) -> tuple[torch.Tensor, None]:
    if pack is None or any(options.get(name) is not None for name in ("softcap", "s_aux")):
        raise _NotPlainError
    inputs = [part[0].transpose(0, 1) for part in (query, key, value)]
    return pack.attend(module, inputs, scaling)[None], None


transformers.AttentionInterface.register(_ATTENTION, _attention)
