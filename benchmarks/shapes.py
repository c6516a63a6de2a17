"""Models with random weights in the shapes of real ones, so that timing needs no download."""

from pathlib import Path

import tokenizers
import transformers
from common import standard_library_files

from provenance.models import int8, processor
from provenance.models.loading import choose_device, choose_dtype, loading_dtype

_FIELDS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "vocab_size",
    "tie_word_embeddings",
)
SHAPES = {
    "0.5B": (896, 4864, 24, 14, 2, 151936, True),
    "7B": (3584, 18944, 28, 28, 4, 152064, False),
}
"""Qwen2.5-Coder's."""


def describe_model(shape: str, folder: Path) -> None:
    """Write a config, and a tokenizer that is trained here on the standard library."""
    transformers.Qwen2Config(**dict(zip(_FIELDS, SHAPES[shape], strict=True))).save_pretrained(
        folder
    )
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    texts = (path.read_text("utf-8", errors="replace") for path in standard_library_files())
    everyday = " apple bread house" * 100  # The tests of the rule choose among such words.
    tokenizer.train_from_iterator([*texts, everyday], vocab_size=49_152, show_progress=False)
    tokenizer.add_special_tokens(["<|im_end|>"])
    tokenizer.save(str(folder / "tokenizer.json"))


def random_model(folder: Path, device_name: str, dtype_name: str) -> transformers.PreTrainedModel:
    device = choose_device(device_name)
    dtype_name = choose_dtype(dtype_name, device)
    dtype = loading_dtype(dtype_name)
    processor.tune_memory()
    with device:
        config = transformers.AutoConfig.from_pretrained(folder)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    model.eval().requires_grad_(False)
    if dtype_name == "int8":
        int8.quantize(model)
    return model
