"""A rule in SGLang's sampling steps. SGLang keeps no tokens on the device, so this does."""

from typing import Any

import torch
from torch import Tensor

from provenance.marking.rule import WINDOW, Rule

Arrival = tuple[int, list[int], list[int]]
"""A request's slot, its prompt and its answer so far."""


class Engine:
    def __init__(self, rule: Rule, slots: int, device: torch.device) -> None:
        self._rule, self._device = rule, device
        self._recent = torch.zeros((slots, WINDOW), dtype=torch.long, device=device)
        self._written = torch.zeros(slots, dtype=torch.long, device=device)
        self._columns = torch.arange(WINDOW, device=device)

    def bind_sample(self, forward_batch: Any) -> "_Step | None":
        sampling = forward_batch.sampling_info
        if sampling.watermark is None:
            return None
        for slot, prompt, answer in sampling.watermark_prefill or ():
            self._rule.admit(slot, self._sent(prompt))
            self._recent[slot] = self._sent(([0] * WINDOW + answer)[-WINDOW:])
            self._written[slot].fill_(len(answer))
        return _Step(self, forward_batch.req_pool_indices)

    def bind_verify(self, rows: object) -> "_Verification | None":
        return None if rows is None else _Verification(self)

    def mark(self, logits: Tensor, slots: Tensor, drafts: Tensor, counts: Tensor) -> Tensor:
        """Each row follows its request's answer, and the first `counts` of its `drafts`."""
        recent = self._followed_by(slots, drafts, counts)
        return self._rule.apply(logits, slots, recent, self._written[slots] + counts)

    def append(self, slots: Tensor, tokens: Tensor, counts: Tensor) -> None:
        self._recent[slots] = self._followed_by(slots, tokens, counts)
        self._written[slots] += counts

    def _followed_by(self, slots: Tensor, tokens: Tensor, counts: Tensor) -> Tensor:
        joined = torch.cat([self._recent[slots], tokens.long()], dim=1)
        return joined.gather(1, self._columns + counts[:, None])

    def _sent(self, tokens: list[int]) -> Tensor:
        on_host = torch.tensor(tokens, dtype=torch.long, device="cpu")
        return on_host.to(self._device, non_blocking=True)


class _Step:
    """One token for each request."""

    request_filtered_rows = None

    def __init__(self, engine: Engine, slots: Tensor) -> None:
        self._engine, self._slots = engine, slots

    def sample_if_fused(self, logits: Tensor, *, keep_logits: bool) -> None:
        return None

    def apply(self, logits: Tensor, *, keep_logits: bool) -> Tensor | None:
        unmarked = logits.clone() if keep_logits else None
        self._slots = slots = self._slots[: len(logits)].long()
        self._engine.mark(logits, slots, slots[:, None][:, :0], torch.zeros_like(slots))
        return unmarked

    def commit(self, token_ids: Tensor) -> None:
        self._engine.append(self._slots, token_ids[:, None], torch.ones_like(self._slots))


class _Verification:
    """A row for each node of each request's draft. Node 0 is the last token of its answer."""

    request_filtered_rows = None

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._slots: Tensor | None = None

    def apply(
        self,
        logits: Tensor,
        *,
        sampling_info: Any,
        req_pool_indices: Tensor,
        verify_rows: Any,
        keep_logits: bool,
    ) -> Tensor:
        self._slots, drafts = req_pool_indices.long(), verify_rows.draft_tokens
        lines = _ancestors(_parents(verify_rows))
        depths = (lines > 0).sum(dim=2, keepdim=True)
        steps = torch.arange(lines.shape[2], device=lines.device)
        paths = lines.gather(2, (depths - 1 - steps).clamp(min=0))
        tokens = drafts.gather(1, paths.flatten(1)).view(-1, paths.shape[2])
        slots = self._slots.repeat_interleave(drafts.shape[1])
        own = logits.clone() if keep_logits else logits
        return self._engine.mark(own, slots, tokens, depths.flatten())

    def commit(self, accept: Any) -> None:
        if self._slots is not None:
            self._engine.append(self._slots, accept.accept_tokens(), accept.accept_lens.long())


def _parents(rows: Any) -> Tensor:
    """[requests, nodes]. Node 0 is its own."""
    count, width = rows.draft_tokens.shape
    nodes = torch.arange(width, device=rows.draft_tokens.device).expand(count, width)
    if rows.next_child is None:
        return (nodes - 1).clamp(min=0)

    def pointed_from(links: Tensor, otherwise: Tensor) -> Tensor:
        with_spare = torch.nn.functional.pad(otherwise, (0, 1))  # For links of -1.
        return with_spare.scatter(1, links.long() % (width + 1), nodes)[:, :width]

    eldest = pointed_from(rows.next_sibling, nodes)
    for _ in range(width.bit_length()):
        eldest = eldest.gather(1, eldest)
    return pointed_from(rows.next_child, torch.zeros_like(nodes)).gather(1, eldest)


def _ancestors(parents: Tensor) -> Tensor:
    """[requests, nodes, steps]: each node, its parent, and so on up to node 0."""
    width = parents.shape[1]
    lines = torch.arange(width, device=parents.device).expand_as(parents)[:, :, None]
    while lines.shape[2] < width:
        lines = torch.cat([lines, parents.gather(1, lines.flatten(1)).view_as(lines)], dim=2)
        parents = parents.gather(1, parents)
    return lines
