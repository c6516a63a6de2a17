"""Each request's latest tokens, in the order that they will have in a file."""

import re

import torch
from torch import Tensor

from provenance.marking.rule import WINDOW

_PREFIX, _SUFFIX, _MIDDLE = (
    re.compile(rf"(?i)(fim|code)[\W_]({words})|<{short}>")
    for words, short in (("prefix|begin", "PRE"), ("suffix|hole", "SUF"), ("middle|end", "MID"))
)


class Prompts:
    """To fill in the middle, a model reads the text after the gap last. The answer skips that."""

    def __init__(self, markers: dict[int, str], nothing: int, slots: int, device: torch.device):
        """`nothing` is an id that stands for no text."""
        self._nothing = nothing
        self._ends = torch.full((slots, WINDOW), nothing, device=device)
        self._columns = torch.arange(WINDOW, device=device)
        self._fill_markers = [
            torch.tensor([-1, *(id for id in markers if kind.search(markers[id]))], device=device)
            for kind in (_PREFIX, _SUFFIX, _MIDDLE)
        ]

    def admit(self, slot: int, prompt: Tensor) -> None:
        tokens = torch.nn.functional.pad(prompt.long(), (WINDOW, 0), value=self._nothing)
        places = torch.arange(len(tokens), device=tokens.device)
        prefix, suffix, middle = (
            ((tokens[:, None] == ids).any(dim=1) * places).max() for ids in self._fill_markers
        )
        has_gap = (prefix < suffix) & (suffix < middle)
        last = places[-WINDOW:]
        self._ends[slot] = tokens[last - (has_gap & (last <= middle)) * (middle + 1 - suffix)]

    def windows(self, slots: Tensor, recent: Tensor, written: Tensor) -> Tensor:
        """[rows, WINDOW]: the end of each prompt, and then the answer so far."""
        places = self._columns + written.clamp(0, WINDOW)[:, None]
        ends = self._ends[slots[:, None], places.clamp(max=WINDOW - 1)]
        return torch.where(places < WINDOW, ends, recent)
