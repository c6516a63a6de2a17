"""From hidden states to top candidates, without ever holding a whole batch's logits."""

import math
from collections.abc import Iterator

import torch
import transformers

from provenance.errors import ProvenanceError
from provenance.models.slabs import SLAB, slabs_of

_LOG2_E = math.log2(math.e)
_CPU_ROWS = 128
"""With fewer, reading the weights takes longer than multiplying by them."""
_LOGITS_IN_CACHE, _LOGITS_ON_A_CARD = 2**21, 2**27


class OutputLayer:
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        self._config = model.config.get_text_config()
        ids = torch.tensor([[5, 6, 7]], device=model.device)
        expected = model(input_ids=ids, use_cache=False).logits[0].float()
        self.width: int = expected.shape[1]
        linear = model.get_output_embeddings()
        if model.device.type == "cpu":
            self._slabs = slabs_of(linear)
            self.rows_at_once, self._rows_in_cache = _CPU_ROWS, -(-_LOGITS_IN_CACHE // self.width)
        else:
            self._slabs = [linear]
            self.rows_at_once = self._rows_in_cache = _LOGITS_ON_A_CARD // self.width
        self._spare: list[torch.Tensor] = []
        ours = torch.cat(list(self._logits(model.base_model(input_ids=ids, use_cache=False)[0][0])))
        if (ours - expected).abs().max() > expected.abs().max() / 20:
            raise ProvenanceError(
                f"{type(model).__name__} has an output layer that is not supported. "
                'Choose another scorer, or set scorer = "none".'
            )

    def _logits(self, hidden: torch.Tensor) -> Iterator[torch.Tensor]:
        """[positions, vocabulary] in float32, a few positions at a time."""
        if len(self._slabs) == 1:
            products = self._slabs[0](hidden)
            yield from (self._finished(it.float()) for it in products.split(self._rows_in_cache))
            return
        # The system takes longer to hand over this much fresh memory than we take to fill it.
        try:
            room = self._spare.pop()
        except IndexError:
            room = hidden.new_empty(_CPU_ROWS, self.width)
        products = room[: len(hidden)]
        for slab, columns in zip(self._slabs, products.split(SLAB, dim=1), strict=True):
            columns.copy_(slab(hidden))
        yield from (self._finished(it.float()) for it in products.split(self._rows_in_cache))
        self._spare.append(room)

    def _finished(self, logits: torch.Tensor) -> torch.Tensor:
        if scale := getattr(self._config, "logit_scale", None):  # Cohere
            logits *= scale
        if divisor := getattr(self._config, "logits_scaling", None):  # Granite
            logits /= divisor
        if cap := getattr(self._config, "final_logit_softcapping", None):  # Gemma
            logits.div_(cap).tanh_().mul_(cap)
        return logits

    def candidates(
        self, hidden: torch.Tensor, actual: torch.Tensor, count: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The likeliest other tokens' ids, and log probabilities with the actual token's first."""
        pieces, step = -(-len(hidden) // self.rows_at_once), self._rows_in_cache
        found = []
        for rows, tokens in zip(hidden.chunk(pieces), actual[:, None].chunk(pieces), strict=True):
            parts = zip(self._logits(rows), tokens.split(step), strict=True)
            found += [_likeliest(logits, some, count) for logits, some in parts]
        return torch.cat([ids for ids, _ in found]), torch.cat([logs for _, logs in found])


def _likeliest(
    logits: torch.Tensor, actual: torch.Tensor, count: int
) -> tuple[torch.Tensor, torch.Tensor]:
    own = logits.gather(1, actual)
    top, others = top_k(logits.scatter_(1, actual, -torch.inf), count - 1)
    highest = torch.maximum(own, top[:, :1])
    # On some processors exp2 is four times as fast as exp.
    bits = torch.add(-highest * _LOG2_E, logits, alpha=_LOG2_E, out=logits)
    total = bits.exp2_().sum(1, keepdim=True) + (own - highest).exp()
    return others, torch.cat([own, top], dim=1) - highest - total.log()


def top_k(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Like `topk`, but faster: the top entries all lie in the blocks with the top maxima."""
    rows, width = logits.shape
    block = 8 if count > 64 else 32
    if width % block or width < 4 * count * block:
        top, ids = logits.topk(min(count, width - 1))
        return top, ids
    blocks = logits.view(rows, block, -1)
    chosen = blocks.amax(dim=1).topk(count, sorted=False).indices
    top, places = blocks.gather(2, chosen[:, None].expand(-1, block, -1)).flatten(1).topk(count)
    return top, places // count * blocks.shape[2] + chosen.gather(1, places % count)
