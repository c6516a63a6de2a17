"""The plug-in for vLLM 0.36: `--logits-processors provenance.marking.vllm:MarkProcessor`."""

from typing import Any

import torch
from torch import Tensor
from vllm.tokenizers import cached_tokenizer_from_config
from vllm.v1.worker.gpu.sample.logits_processor import LogitsProcessor

from provenance.errors import ProvenanceError
from provenance.marking.mark import read_mark
from provenance.marking.rule import WINDOW


class MarkProcessor(LogitsProcessor):  # type: ignore[misc]
    """It reads nothing of a request's parameters, so no request can switch it off."""

    def __init__(self, vllm_config: Any, req_states: Any) -> None:
        mark, tokenizer = read_mark(), cached_tokenizer_from_config(vllm_config.model_config)
        if tokenizer is None:
            raise ProvenanceError("the mark needs the tokenizer. Leave out --skip-tokenizer-init.")
        self._requests, device = req_states, req_states.device
        self._rule = mark.rule(tokenizer, req_states.vocab_size, req_states.max_num_reqs, device)
        self._ages = torch.arange(WINDOW - 1, -1, -1, device=device)
        self._arrivals: set[int] = set()

    def add_request(self, req_idx: int, sampling_params: Any) -> bool:
        self._arrivals.add(req_idx)
        return True

    def apply_staged_writes(self) -> None:
        """By now their prompts are on the device."""
        while self._arrivals:
            slot = self._arrivals.pop()
            length = int(self._requests.prompt_len.np[slot])
            self._rule.admit(slot, self._requests.all_token_ids.gpu[slot, :length])

    def apply(self, logits: Tensor, ctx: Any) -> Tensor:
        slots, ages = ctx.expanded_idx_mapping.long(), self._ages
        history = self._requests.all_token_ids.gpu
        places = (ctx.pos[:, None] - ages).clamp(0, history.shape[1] - 1)
        # A request's draft tokens are only among this step's inputs, one in each of its rows.
        rows = torch.arange(len(slots), device=slots.device)[:, None] - ages
        is_input = ages <= ctx.expanded_local_pos[:, None]
        recent = torch.where(
            is_input, ctx.input_ids[rows.clamp(min=0)], history[slots[:, None], places]
        )
        written = ctx.pos + 1 - self._requests.prompt_len.gpu[slots]
        return self._rule.apply(logits, slots, recent.long(), written)
