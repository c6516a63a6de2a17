"""What each generator does unless a profile says otherwise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    gamma: float
    bias_before_temperature: bool
    vocabulary_from_tokenizer: bool
    """Green lists span the tokenizer's vocabulary, not the model's padded one."""
    streams: tuple[str, ...]
    """The random streams that it may have drawn from. Each is tested and paid for."""
    delta: float = 2.0
    entropy_threshold: float | None = None


PRESETS = {
    "kgw": Preset(
        gamma=0.5, bias_before_temperature=True, vocabulary_from_tokenizer=True, streams=("cpu",)
    ),
    "sweet": Preset(
        gamma=0.5,
        bias_before_temperature=True,
        vocabulary_from_tokenizer=True,
        streams=("cpu",),
        entropy_threshold=0.6,
    ),
    "transformers": Preset(
        gamma=0.25,
        bias_before_temperature=False,
        vocabulary_from_tokenizer=False,
        streams=("cpu", "cuda"),
    ),
}
