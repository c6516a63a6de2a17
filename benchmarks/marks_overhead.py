"""The time that the `letters` rule adds to a decoding step. A shape needs no download."""

import argparse
import statistics
import tempfile
from pathlib import Path

import torch
import transformers
from assistant import ASSISTANT, MARKS, marking_of, seeded_key
from common import seconds, standard_library_files
from shapes import SHAPES, describe_model, random_model

from provenance import process
from provenance.marking.processor import Batch
from provenance.models.files import find_model
from provenance.models.loading import load_model
from provenance.models.roomy_cache import roomy_cache

_PROMPT_TOKENS, _STEPS = 64, 40


@torch.inference_mode()
def compare(model, tokenizer, rows: int) -> None:
    device, text = model.device, standard_library_files()[0].read_text() * 20
    tokens = torch.tensor(tokenizer.encode(text)[: rows * _PROMPT_TOKENS], device=device)
    tokens, slots = tokens.view(rows, -1), torch.arange(rows, device=device)
    mark = marking_of(MARKS["letters"], seeded_key("letters", 0)).mark
    batch = Batch(mark.rule(tokenizer, model.config.vocab_size, rows, device), tokens)
    state, ids, times = roomy_cache(model.config, rows, _PROMPT_TOKENS + _STEPS), tokens, []

    def finished(work, *given) -> float:
        """Reading a number waits for the device."""
        return seconds(lambda: work(*given)[0, 0].item())

    for _ in range(_STEPS):
        made = []

        def step(ids, made=made):
            made.append(model(input_ids=ids, cache=state, logits_to_keep=1).logits[:, -1].float())
            return made[0]

        times.append((finished(step, ids), finished(batch.marked, made[0], slots, tokens)))
        ids = made[0].argmax(dim=1, keepdim=True)
        tokens = torch.cat([tokens, ids], dim=1)
    model_time, rule_time = map(statistics.median, zip(*times, strict=True))
    print(
        f"| {rows} | {1e3 * model_time:.1f} ms | {1e3 * rule_time:.2f} ms "
        f"| {rule_time / model_time:.1%} |"
    )


@process.claimed()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=ASSISTANT, help=f"or a shape: {', '.join(SHAPES)}")
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    options, is_shape = (arguments.device, arguments.dtype), arguments.model in SHAPES
    with tempfile.TemporaryDirectory() as scratch:
        if is_shape:
            describe_model(arguments.model, folder := Path(scratch))
            model = random_model(folder, *options)
        else:
            files = find_model(arguments.model, weights=True, download=True)
            folder, model = files.folder, load_model(files, *options)
        for rows in (1, 32):
            compare(model, transformers.AutoTokenizer.from_pretrained(folder), rows)


if __name__ == "__main__":
    main()
