"""What a mark must provide to be written by a server."""

from typing import Protocol

from torch import Tensor

WINDOW = 128
"""How many of a request's latest tokens a rule sees."""


class Rule(Protocol):
    """Each request has a slot, from 0, until another is admitted to it."""

    def admit(self, slot: int, prompt: Tensor) -> None: ...

    def apply(self, logits: Tensor, slots: Tensor, recent: Tensor, written: Tensor) -> Tensor:
        """Mark logits of [rows, vocabulary] in place, before the temperature.

        A row is one next token, so a request has several under speculative decoding. `recent` is
        [rows, WINDOW], newest last. Only its last `written` tokens, the answer so far, are read.
        """
