"""Scoring everything, against the paper's reference loop and a bare forward pass.

All three get the same model, dtype and tokens. A shape has random weights and needs no download.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import torch
from common import SMALL_MODEL, seconds, standard_library_functions
from reference import KEY, bare_forward, reference_score
from shapes import SHAPES, describe_model, random_model

from provenance import process
from provenance.analysis.analyser import LocalAnalyser
from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import Setup, model_folders
from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile, Settings
from provenance.models.loading import choose_device, choose_dtype, load_model
from provenance.models.runner import ModelRunner
from provenance.scoring.passage import FEWEST_TOKENS, tokenise, with_context


class RandomScorers(LocalScorers):
    def load(self, files, device, dtype):
        return ModelRunner(random_model(files.folder, device, dtype))


def matrix_rate(device: torch.device, dtype: torch.dtype) -> float:
    """Operations a second."""
    matrix = torch.randn(8192, 8192, device=device, dtype=dtype)

    def multiply() -> None:
        for _ in range(20):
            product = matrix @ matrix
        product[0, 0].item()

    return 20 * 2 * len(matrix) ** 3 / min(seconds(multiply) for _ in range(3))


def compare(arguments: argparse.Namespace, scratch: Path) -> None:
    name, device = arguments.model, choose_device(arguments.device)
    is_shape, options = name in SHAPES, (str(device), arguments.dtype)
    size = SHAPES[name][5] if is_shape else None
    profile = Profile("kgw", name, context_tokens=arguments.context_tokens, vocabulary_size=size)
    if is_shape:
        describe_model(name, scratch)
    folders = {name: str(scratch)} if is_shape else model_folders(profile, download=True)
    watermark = Watermark(profile, str(KEY), folders)
    model = random_model(scratch, *options) if is_shape else load_model(watermark.files, *options)
    setup = Setup(
        Settings((profile,), dtype=arguments.dtype), (str(KEY),), folders, str(device), False
    )
    analyser = LocalAnalyser(setup, RandomScorers() if is_shape else None)
    passages = (
        passage
        for span in standard_library_functions(seed=1)
        for passage in tokenise([span.excerpt], watermark.tokenizer)
        if FEWEST_TOKENS <= len(passage.tokens) <= arguments.most_tokens
    )

    def one_round(count: int) -> list[float]:
        """Tokens a second, on functions that no earlier round has seen."""
        some = [next(passages) for _ in range(count)]
        texts = with_context(some, watermark.tokenizer, arguments.context_tokens)
        contenders = (
            lambda: [reference_score(model, text) for text in texts],
            lambda: bare_forward(model, texts),
            lambda: list(analyser.analyse([[passage.excerpt] for passage in some])),
        )
        return [sum(len(it.tokens) for it in some) / seconds(work) for work in contenders]

    one_round(4)  # Loads the model and warms it up.
    count = arguments.functions or (150 if device.type == "cpu" else 2000)
    rounds = [one_round(count) for _ in range(arguments.rounds)]
    rates = [statistics.median(column) for column in zip(*rounds, strict=True)]
    ratios = [statistics.median(row[2] / row[other] for row in rounds) for other in (0, 1)]
    print(
        f"| {name.rpartition('/')[2]} | {model.config.vocab_size:,} "
        f"| {choose_dtype(arguments.dtype, device)} | {' | '.join(f'{it:,.0f}' for it in rates)} "
        f"| {ratios[0]:.1f}x | {ratios[1]:.0%} |"
    )
    if device.type == "cuda":
        weights = sum(
            it.weight.numel() for it in model.modules() if isinstance(it, torch.nn.Linear)
        )
        share = 2 * weights * rates[2] / matrix_rate(device, model.dtype)
        print(f"{torch.cuda.get_device_name(device)}: {share:.0%} of the measured matrix rate")


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=SMALL_MODEL, help=f"or a shape: {', '.join(SHAPES)}")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--functions", type=int, help="a round's (default: 150; on a GPU, 2,000)")
    parser.add_argument("--most-tokens", type=int, default=130)
    parser.add_argument("--context-tokens", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
