"""A rule as a logits processor of transformers."""

import threading
from collections.abc import Callable

import torch
import transformers
from torch import Tensor

from provenance.marking.rule import WINDOW, Rule


class Batch:
    """Requests that began together. Their prompts are [rows, tokens], padded on the left."""

    def __init__(self, rule: Rule, prompts: Tensor) -> None:
        self._rule, self.prompts = rule, prompts
        for slot, prompt in enumerate(prompts):
            rule.admit(slot, prompt)

    def marked(self, logits: Tensor, slots: Tensor, tokens: Tensor) -> Tensor:
        """`tokens` are the prompts in these slots, with the answers so far."""
        recent = torch.nn.functional.pad(tokens, (WINDOW - tokens.shape[1], 0))
        written = torch.full_like(slots, tokens.shape[1] - self.prompts.shape[1])
        return self._rule.apply(logits, slots, recent, written)


class MarkProcessor(transformers.LogitsProcessor):  # type: ignore[misc]
    """It may be used for one `generate` after another. Each thread has its own state."""

    supports_continuous_batching = False

    def __init__(self, make_rule: Callable[[int, int, torch.device], Rule]) -> None:
        """`make_rule` takes the number of logits, the number of slots and the device."""
        self._make_rule, self._own = make_rule, threading.local()

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        own, (rows, length) = self._own, input_ids.shape
        shape = scores.shape[1], scores.device
        if getattr(own, "shape", None) != shape or rows > own.slots:
            own.shape, own.slots, own.batch = shape, max(2 * rows, 64), None
            own.rule = self._make_rule(scores.shape[1], own.slots, scores.device)
        if not (own.batch and length <= own.length + 1 and _begins(input_ids, own.batch.prompts)):
            own.batch = Batch(own.rule, input_ids.clone())
        own.length = length
        return own.batch.marked(scores.clone(), torch.arange(rows, device=scores.device), input_ids)


def _begins(tokens: Tensor, prompts: Tensor) -> bool:
    """This waits for the device, as `generate` does at each step anyway."""
    return torch.equal(tokens[:, : prompts.shape[1]], prompts)
