"""Scoring everything, against the paper's reference loop and a bare forward pass.

All three get the same model, dtype and tokens: prompt, context and function.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable

import torch
import transformers
from common import SMALL_MODEL, standard_library_functions

from provenance.analysis.analyser import FEWEST_TOKENS, Analyser
from provenance.analysis.setup import Setup, model_folders
from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile, Settings
from provenance.models.loading import load_model
from provenance.scoring.passage import GENERIC_PROMPT, tokenize

KEY, GAMMA, DELTA = 15485863, 0.5, 2.0


@torch.inference_mode()
def reference_score(model: transformers.PreTrainedModel, ids: list[int], scored: int) -> float:
    """BIWD as the paper computes it: one function, and a fresh green list at each position."""
    logits = model(torch.tensor([ids], device=model.device), use_cache=False).logits[0]
    shares, candidates = logits[-scored - 1 : -1].softmax(-1).topk(2000)
    size, generator, total = logits.shape[1], torch.Generator(), 0.0
    for row, (previous, token) in enumerate(zip(ids[-scored - 1 : -1], ids[-scored:], strict=True)):
        generator.manual_seed(KEY * previous)
        green = torch.zeros(size, dtype=torch.bool, device=model.device)
        green[torch.randperm(size, generator=generator)[: int(GAMMA * size)]] = True
        is_green = green[candidates[row]]
        green_mass, red_mass = (
            float(shares[row][is_green].sum()),
            float(shares[row][~is_green].sum()),
        )
        boosted = (math.exp(DELTA) * green_mass + red_mass) / (green_mass + red_mass)
        total += DELTA * bool(green[token]) - math.log(boosted)
    return total


@torch.inference_mode()
def bare_forward(model: transformers.PreTrainedModel, rows: list[list[int]]) -> None:
    rows = sorted(rows, key=len)
    while rows:
        count = max(1, 1024 // len(rows[-1]))
        batch, rows = rows[-count:], rows[:-count]
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), batch_first=True)
        model(ids.to(model.device), use_cache=False).logits[0, 0, 0].item()


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--functions", type=int, default=100)
    parser.add_argument("--most-tokens", type=int, default=130)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    profile = Profile("kgw", arguments.model)
    folders = model_folders(profile, download=True)
    watermark = Watermark(profile, str(KEY), folders)
    settings = Settings((profile,), dtype=arguments.dtype)
    analyser = Analyser(Setup(settings, (str(KEY),), folders, arguments.device, use_cache=False))
    model = load_model(watermark.files, arguments.device, arguments.dtype)
    prompt = watermark.tokenizer.encode(GENERIC_PROMPT).ids
    functions = (
        (span.excerpt, passage)
        for span in standard_library_functions(seed=1)
        for passage in [tokenize(span.excerpt, watermark.tokenizer)]
        if FEWEST_TOKENS <= len(passage.tokens) <= arguments.most_tokens
    )

    def one_round(count: int) -> list[float]:
        """Tokens a second, on functions that no earlier round has seen."""
        excerpts, passages = zip(*(next(functions) for _ in range(count)), strict=True)
        rows = [prompt + passage.context + passage.tokens for passage in passages]
        lengths = [len(passage.tokens) for passage in passages]
        contenders = (
            lambda: [reference_score(model, *pair) for pair in zip(rows, lengths, strict=True)],
            lambda: list(analyser.measure(excerpts)),
            lambda: bare_forward(model, rows),
        )
        return [sum(lengths) / seconds(work) for work in contenders]

    one_round(2)  # Loads the model and warms it up.
    rounds = [one_round(arguments.functions) for _ in range(arguments.rounds)]
    print(f"{model.device}, {model.dtype}; scored tokens a second")
    for reference, ours, bare in rounds:
        print(f"  reference loop {reference:.0f}, provenance {ours:.0f}, bare forward {bare:.0f}")
    print(f"{statistics.median(r[1] / r[0] for r in rounds):.2f}x the reference loop")
    print(f"{statistics.median(r[1] / r[2] for r in rounds):.2f}x the bare forward pass")


if __name__ == "__main__":
    main()
