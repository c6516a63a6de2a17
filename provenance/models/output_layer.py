"""From hidden states to top candidates, without ever holding a whole batch's logits."""

import math

import torch
import transformers

from provenance.errors import ProvenanceError

_LOG2_E = math.log2(math.e)
MOST_CANDIDATES = 512
_FEWEST_ROWS = 64


class OutputLayer:
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        self._config = model.config.get_text_config()
        self._linear = model.get_output_embeddings()
        self.width: int = self._linear.out_features
        self.logits_at_once = 2**22 if model.device.type == "cpu" else 2**27
        ids = torch.tensor([[5, 6, 7]], device=model.device)
        expected = model(input_ids=ids, use_cache=False).logits[0].float()
        ours = self.logits(model.base_model(input_ids=ids, use_cache=False)[0][0])
        if (ours - expected).abs().max() > expected.abs().max() / 20:
            raise ProvenanceError(
                f"{type(model).__name__} has an output layer that is not supported. "
                'Choose another scorer, or set scorer = "none".'
            )

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        """[positions, vocabulary], in float32."""
        logits = self._linear(hidden).float()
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
        pieces = -(-len(hidden) // max(self.logits_at_once // self.width, _FEWEST_ROWS))
        ids, log_probabilities = [], []
        for rows, tokens in zip(hidden.chunk(pieces), actual[:, None].chunk(pieces), strict=True):
            logits = self.logits(rows)
            own = logits.gather(1, tokens)
            top, rivals = top_k(logits.scatter_(1, tokens, -torch.inf), count - 1)
            highest = torch.maximum(own, top[:, :1])
            # On some processors exp2 is four times as fast as exp.
            bits = torch.add(-highest * _LOG2_E, logits, alpha=_LOG2_E, out=logits)
            total = bits.exp2_().sum(1, keepdim=True) + (own - highest).exp()
            ids.append(rivals)
            log_probabilities.append(torch.cat([own, top], dim=1) - highest - total.log())
        return torch.cat(ids), torch.cat(log_probabilities)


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
