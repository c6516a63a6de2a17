"""The BIWD paper's green list, `kgw`, and `sweet`, which applies it only where the model is unsure.

A list comes from torch's CPU generator, so each step waits for the device to name its last tokens.
"""

import functools

import torch
from torch import Tensor

from provenance.marking.prompts import Prompts
from provenance.marking.token_texts import TokenTexts

_LISTS_KEPT = 2048


class GreenRule:
    def __init__(
        self,
        key: int,
        gamma: float,
        delta: float,
        entropy_threshold: float | None,
        vocabulary_size: int,
        tokens: TokenTexts,
        slots: int,
        device: torch.device,
    ) -> None:
        self._key, self._size, self._count = key, vocabulary_size, int(vocabulary_size * gamma)
        self._delta, self._entropy_threshold = delta, entropy_threshold
        self._width, self._device = len(tokens.texts), device
        self._prompts = Prompts(tokens.markers, 0, slots, device)
        self._green_after = functools.lru_cache(_LISTS_KEPT)(self._draw)

    def admit(self, slot: int, prompt: Tensor) -> None:
        self._prompts.admit(slot, prompt)

    def apply(self, logits: Tensor, slots: Tensor, recent: Tensor, written: Tensor) -> Tensor:
        last = self._prompts.windows(slots, recent, written)[:, -1].tolist()
        is_green = torch.stack(list(map(self._green_after, last)))
        if self._entropy_threshold:
            entropies = torch.special.entr(logits.float().softmax(dim=1)).sum(dim=1, keepdim=True)
            is_green &= entropies > self._entropy_threshold
        return logits.add_(is_green, alpha=self._delta)

    def _draw(self, token: int) -> Tensor:
        generator = torch.Generator().manual_seed(self._key * token % (2**64 - 1))
        ids = torch.randperm(self._size, generator=generator, device="cpu")[: self._count]
        is_green = torch.zeros(max(self._size, self._width), dtype=torch.bool, device="cpu")
        return is_green.index_fill_(0, ids, True)[: self._width].to(self._device)
