"""Causal attention over slots, in tiles of queries that each read only the keys before them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch

from provenance.schemes.streams import Ids

_TILE = 64


class _Group(NamedTuple):
    """Tiles of one shape."""

    queries: Ids
    """[tiles, height] of slots."""
    keys: Ids
    """[tiles, width] of slots."""
    positions: Ids
    """[tiles, height]: each query's place among the keys. Padding repeats the last."""


class Attention:
    """Planned once for a batch, and run at each layer."""

    def __init__(
        self, rows: Iterable[tuple[Ids, int]], device: torch.device, dtype: torch.dtype
    ) -> None:
        """Each row is its slots, and the first position that has a query."""
        self._device, self._dtype = device, dtype
        self._groups = _groups(rows, on_cpu=device.type == "cpu")
        self._plans: dict[tuple[int, int], _Plan] = {}

    def __call__(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scaling: float
    ) -> torch.Tensor:
        """Each is [slots, heads, size]. The query and the result have only the last slots."""
        heads, sharers = key.shape[1], query.shape[1] // key.shape[1]
        if (plan := self._plans.get((heads, sharers))) is None:
            plan = _Plan(self._groups, heads, sharers, self._device, self._dtype)
            self._plans[heads, sharers] = plan
        # Query heads that share a key head count as more queries.
        queries = self._gather(query.unflatten(1, (heads, -1)), plan.queries, plan.heights)
        keys, values = (self._gather(it, plan.keys, plan.widths) for it in (key, value))
        mixed = []
        for mask, *parts in zip(plan.masks, queries, keys, values, strict=True):
            asking, offered, held = (it.view(len(mask), heads, -1, it.shape[-1]) for it in parts)
            mixed.append(_mix(asking, offered, held, mask, scaling))
        rows = torch.cat([it.reshape(-1, sharers * value.shape[2]) for it in mixed])
        return rows.index_select(0, plan.back).view(*query.shape[:2], -1).to(query.dtype)

    def _gather(
        self, slots: torch.Tensor, rows: torch.Tensor, sizes: list[int]
    ) -> tuple[torch.Tensor, ...]:
        return slots.to(self._dtype).flatten(0, 1).index_select(0, rows).split(sizes)


class _Plan:
    """Where each tile's rows are, among those of [slots * key heads]."""

    def __init__(
        self,
        groups: list[_Group],
        heads: int,
        sharers: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        def rows(tables: Iterable[Ids]) -> Ids:
            by_head = (table[:, None] * heads + np.arange(heads)[:, None] for table in tables)
            return np.concatenate(list(by_head), axis=None)

        def mask(group: _Group) -> torch.Tensor:
            positions = torch.as_tensor(group.positions.repeat(sharers, axis=1), device=device)
            later = torch.arange(group.keys.shape[1], device=device) > positions[:, None, :, None]
            return torch.zeros_like(later, dtype=dtype).masked_fill_(later, -torch.inf)

        queries, keys = rows(it.queries for it in groups), rows(it.keys for it in groups)
        self.queries, self.keys, self.back = (
            torch.as_tensor(indices, device=device)
            for indices in (queries - queries.min(), keys, np.unique(queries, True)[1])
        )
        self.heights = [group.queries.size * heads for group in groups]
        self.widths = [group.keys.size * heads for group in groups]
        self.masks = list(map(mask, groups))


def _groups(rows: Iterable[tuple[Ids, int]], on_cpu: bool) -> list[_Group]:
    """Shapes are few, as a processor compiles a kernel for each and a card launches one."""
    by_shape: defaultdict[tuple[int, int], list[_Group]] = defaultdict(list)
    for slots, first in rows:
        for start in range(first, len(slots), _TILE):
            stop = min(start + _TILE, len(slots))
            height = -(-(stop - start) // 16) * 16 if on_cpu else _TILE
            width = -(-stop // 32) * 32 if on_cpu else max(1 << (stop - 1).bit_length(), _TILE)
            positions = np.minimum(np.arange(start, start + height), stop - 1)
            keys = slots[:stop].take(np.arange(width), mode="clip")
            by_shape[height, width].append(_Group(slots[positions], keys, positions))
    return [_Group(*map(np.stack, zip(*tiles, strict=True))) for tiles in by_shape.values()]


def _mix(
    queries: torch.Tensor,
    keys: torch.Tensor,
    values: torch.Tensor,
    mask: torch.Tensor,
    scaling: float,
) -> torch.Tensor:
    if queries.device.type != "cpu" or queries.dtype != torch.bfloat16:
        attend = torch.nn.functional.scaled_dot_product_attention
        return attend(queries, keys, values, attn_mask=mask, scale=scaling)
    # Only plain products get a processor's bfloat16 instructions, but they round the scores.
    # Taking the first key from all changes no softmax, and keeps the scores small.
    scores = queries @ (keys - keys[:, :, :1]).transpose(2, 3)
    return torch.add(mask, scores, alpha=scaling, out=scores).softmax(-1) @ values
