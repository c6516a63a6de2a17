"""From hidden states to top candidates, without ever holding a whole batch's logits."""

import torch
import transformers

CANDIDATES = 512
_BLOCK = 8


class OutputLayer:
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        self._config = model.config.get_text_config()
        self._linear = model.get_output_embeddings()
        self.width: int = self._linear.weight.shape[0]
        self.logits_at_once = 2**24 if model.device.type == "cpu" else 2**27

    def logits(self, hidden: torch.Tensor, buffer: torch.Tensor | None = None) -> torch.Tensor:
        """[positions, vocabulary], in float32."""
        logits = torch.mm(hidden, self._linear.weight.T, out=buffer).float()
        if self._linear.bias is not None:
            logits += self._linear.bias
        if scale := getattr(self._config, "logit_scale", None):  # Cohere
            logits *= scale
        if divisor := getattr(self._config, "logits_scaling", None):  # Granite
            logits /= divisor
        if cap := getattr(self._config, "final_logit_softcapping", None):  # Gemma
            logits.div_(cap).tanh_().mul_(cap)
        return logits

    def candidates(
        self, hidden: torch.Tensor, actual: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The likeliest other tokens' ids, and log probabilities with the actual token's first."""
        pieces = -(-len(hidden) * self.width // self.logits_at_once)
        buffer = hidden.new_empty(-(-len(hidden) // pieces), self.width)
        ids, log_probabilities = [], []
        for rows, tokens in zip(hidden.chunk(pieces), actual[:, None].chunk(pieces), strict=True):
            logits = self.logits(rows, buffer[: len(rows)])
            own = logits.gather(1, tokens)
            top, rivals = top_k(logits.scatter_(1, tokens, -torch.inf), CANDIDATES - 1)
            highest = torch.maximum(own, top[:, :1])
            total = logits.sub_(highest).exp_().sum(1, keepdim=True) + (own - highest).exp()
            ids.append(rivals)
            log_probabilities.append(torch.cat([own, top], dim=1) - highest - total.log())
        return torch.cat(ids), torch.cat(log_probabilities)


def top_k(logits: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Like `topk`, but faster: the top entries all lie in the blocks with the top maxima."""
    rows, width = logits.shape
    if width % _BLOCK or width < 4 * count * _BLOCK:
        top, ids = logits.topk(min(count, width - 1))
        return top, ids
    blocks = logits.view(rows, _BLOCK, -1)
    chosen = blocks.amax(dim=1).topk(count, sorted=False).indices
    top, places = blocks.gather(2, chosen[:, None].expand(-1, _BLOCK, -1)).flatten(1).topk(count)
    return top, places // count * blocks.shape[2] + chosen.gather(1, places % count)
