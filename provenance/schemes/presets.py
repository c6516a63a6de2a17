"""What each generator does unless a profile says otherwise. Data only, and quick to import."""

from dataclasses import dataclass, replace

BOTH_STREAMS = ("cpu", "cuda")


@dataclass(frozen=True)
class Preset:
    scheme: str
    """A sampling rule, named in `build.py`."""
    keyed_function: str
    """Also named there."""
    key_format: str = "number"
    default_keys: tuple[str, ...] = ()
    """What it uses when it is given no key. These are public."""
    streams: tuple[str, ...] = ()
    """The torch streams that it may have drawn from. Each is tested and paid for."""
    context_width: int = 4
    context_tokens: int = 256
    """How much of the file above a function the scorer reads. Green lists gain less from it."""
    vocabulary_from_tokenizer: bool = False
    """It draws values for the tokenizer's vocabulary, not for the model's padded one."""
    bias_before_temperature: bool = False
    marks_repeats: bool = False
    """A context that has already occurred in the output is marked again."""
    sees_prompt: bool = True
    gamma: float | None = None
    delta: float | None = None
    entropy_threshold: float | None = None
    alpha: float | None = None
    mixing_probability: float | None = None
    sampling_table_seed: int | None = None
    sampling_table_size: int | None = None


_KGW = Preset(
    "green",
    "lefthash",
    default_keys=("15485863", "15485917"),
    streams=("cpu",),
    context_width=1,
    context_tokens=96,
    vocabulary_from_tokenizer=True,
    bias_before_temperature=True,
    marks_repeats=True,
    gamma=0.5,
    delta=2.0,
)
_TGI = replace(
    _KGW, default_keys=("15485863",), streams=BOTH_STREAMS, vocabulary_from_tokenizer=False
)
_TRANSFORMERS = replace(_TGI, bias_before_temperature=False, gamma=0.25)
_DIPMARK = Preset("reweight", "ranks", "bytes", streams=BOTH_STREAMS, context_width=5, alpha=0.45)

PRESETS = {
    "kgw": _KGW,
    "sweet": replace(_KGW, entropy_threshold=0.6),
    "transformers": _TRANSFORMERS,
    "transformers-selfhash": replace(_TRANSFORMERS, keyed_function="selfhash"),
    "tgi": _TGI,
    "unigram": replace(_TGI, keyed_function="unigram", streams=()),
    "vllm": Preset("gumbel", "vllm", sees_prompt=False),
    # Under speculative decoding the second key marks about one token of each accepted run.
    "vllm-dual-key": Preset("gumbel", "vllm-dual-key", sees_prompt=False, alpha=0.4),
    "sglang": Preset("gumbel", "sglang", "hexadecimal", mixing_probability=0.5),
    "permute-and-flip": Preset(
        "permute-and-flip", "rolling", default_keys=("35317",), marks_repeats=True
    ),
    "transformers-synthid": Preset(
        "synthid",
        "table",
        "numbers",
        streams=BOTH_STREAMS,
        sees_prompt=False,
        sampling_table_seed=0,
        sampling_table_size=2**16,
    ),
    "sglang-synthid": Preset("synthid", "deepmind", "numbers", sees_prompt=False),
    "dipmark": _DIPMARK,
    "unbiased": replace(_DIPMARK, alpha=0.5),
}

CONSTANTS = (
    "context_width",
    "context_tokens",
    "gamma",
    "delta",
    "entropy_threshold",
    "alpha",
    "mixing_probability",
    "sampling_table_seed",
    "sampling_table_size",
)
"""A profile may set those of these that its preset has."""

CUDA_THREADS = {
    "H100 SXM": 270336,
    "A100": 221184,
    "H100 PCIe": 233472,
    "L40S": 218112,
    "RTX 4090": 196608,
    "V100": 163840,
    "RTX 3090": 125952,
    "A10G": 122880,
    "L4": 89088,
    "T4": 40960,
}
"""How many threads torch gives a random draw on each card. Longer draws differ between them."""
