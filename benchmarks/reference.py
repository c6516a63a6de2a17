"""The baseline, which is the paper's loop, and the limit, which is a bare forward pass."""

import math

import torch
import transformers

from provenance.scoring.passage import TokenIds

KEY, GAMMA, DELTA = 15485863, 0.5, 2.0


@torch.inference_mode()
def reference_score(model: transformers.PreTrainedModel, text: TokenIds) -> float:
    """BIWD as the paper computes it: one function, and a fresh green list at each position."""
    ids, scored, device = text[0] + text[1], len(text[1]), model.device
    logits = model(torch.tensor([ids], device=device), use_cache=False).logits[0]
    shares, candidates = logits[-scored - 1 : -1].softmax(-1).topk(2000)
    size, generator, total = logits.shape[1], torch.Generator(device), 0.0
    for row, (previous, token) in enumerate(zip(ids[-scored - 1 : -1], ids[-scored:], strict=True)):
        generator.manual_seed(KEY * previous)
        green = torch.zeros(size, dtype=torch.bool, device=device)
        green[torch.randperm(size, generator=generator, device=device)[: int(GAMMA * size)]] = True
        is_green = green[candidates[row]]
        green_mass, red_mass = (float(shares[row][mask].sum()) for mask in (is_green, ~is_green))
        boosted = (math.exp(DELTA) * green_mass + red_mass) / (green_mass + red_mass)
        total += DELTA * bool(green[token]) - math.log(boosted)
    return total


@torch.inference_mode()
def bare_forward(model: transformers.PreTrainedModel, texts: list[TokenIds]) -> None:
    rows = sorted((context + tokens for context, tokens in texts), key=len)
    tokens = 1024 if model.device.type == "cpu" else 16384
    while rows:
        count = max(1, tokens // len(rows[-1]))
        batch, rows = rows[-count:], rows[:-count]
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), batch_first=True)
        model(ids.to(model.device), use_cache=False).logits[0, 0, 0].item()
