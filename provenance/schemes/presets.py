"""What each generator does unless a profile says otherwise. Quick to import."""

from dataclasses import KW_ONLY, dataclass, replace

from provenance.marking.letter_values import CONTEXT_LETTERS
from provenance.schemes.settings import MOST_CONTEXT_TOKENS, Constants

BOTH_STREAMS = ("cpu", "cuda")
COLD = 0.35
"""At this temperature or below, a mark that comes after the temperature is too faint to find."""


@dataclass(frozen=True)
class Preset(Constants):
    scheme: str
    """A sampling rule, named in `build.py`."""
    keyed_function: str
    """Also named there."""
    key_format: str = "number"
    _: KW_ONLY
    default_keys: tuple[str, ...] = ()
    """What it uses when it is given no key. These are public."""
    streams: tuple[str, ...] = ()
    """The torch streams that it may have drawn from. Each is tested and paid for."""
    context_width: int = 4
    context_tokens: int = MOST_CONTEXT_TOKENS
    reads_far: bool = True
    """It gains from a long context."""
    accepts_any_width: bool = True
    vocabulary_from_tokenizer: bool = False
    """It draws values for the tokenizer's vocabulary, not for the model's padded one."""
    bias_before_temperature: bool = False
    marks_repeats: bool = False
    """A context that has already occurred in the output is marked again."""
    sees_prompt: bool = True
    is_keyed_on_tokens: bool = True
    """So it takes the assistant's tokenizer to find it, and it is a `Scheme`."""
    usual_temperature: float = 0.7
    test: str = "mixture"
    """Named in `scoring/registry.py`."""

    @property
    def is_keyed_on_context(self) -> bool:
        """It is a `ContextScheme`."""
        return self.test == "mixture"

    @property
    def depends_on_width(self) -> bool:
        return self.keyed_function not in ("lefthash", "unigram", "letters", "own")

    @property
    def depends_on_vocabulary_size(self) -> bool:
        return self.scheme in ("green", "reweight")

    @property
    def depends_on_card(self) -> bool:
        """Whether it draws more numbers at once than even a large card has threads."""
        return self.keyed_function == "selfhash"

    @property
    def marks_at_zero(self) -> bool:
        """Greedy decoding divides by no temperature, so there a bias keeps its strength."""
        return self.scheme in ("green", "letters")

    def why_no_mark(self, temperature: float | None, top_k: int | None) -> str | None:
        """The setting that leaves too little of a mark to find, if there is one."""
        if self.margin == self.comment_margin == 0:
            return "a margin of 0"
        if self.bias_before_temperature or (self.marks_at_zero and temperature == 0):
            return None
        if temperature is not None and temperature <= COLD:
            return f"temperature {temperature:g}"
        if top_k == 1:
            return "top-k 1"
        return "alpha 0" if self.scheme == "reweight" and self.alpha == 0 else None


_KGW = Preset(
    "green",
    "lefthash",
    default_keys=("15485863", "15485917"),
    streams=("cpu",),
    context_width=1,
    accepts_any_width=False,
    reads_far=False,
    vocabulary_from_tokenizer=True,
    bias_before_temperature=True,
    marks_repeats=True,
    gamma=0.5,
    delta=2.0,
)
_TGI = replace(
    _KGW, default_keys=("15485863",), streams=BOTH_STREAMS, vocabulary_from_tokenizer=False
)
# transformers accepts any width for lefthash, and seeds from one token all the same.
_TRANSFORMERS = replace(_TGI, bias_before_temperature=False, gamma=0.25, accepts_any_width=True)
_DIPMARK = Preset("reweight", "ranks", "bytes", streams=BOTH_STREAMS, context_width=5, alpha=0.45)
_BY_POSITION = Preset("", "own", context_width=1, accepts_any_width=False, test="alignment")

PRESETS = {
    "letters": Preset(
        "letters",
        "letters",
        "128 bits",
        test="letters",
        is_keyed_on_tokens=False,
        usual_temperature=0,
        bias_before_temperature=True,
        context_width=CONTEXT_LETTERS,
        accepts_any_width=False,
        reads_far=False,
        margin=1.0,
        comment_margin=4.5,
    ),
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
    "exp-edit": replace(
        _BY_POSITION, scheme="exponential", default_keys=("42",), vocabulary_from_tokenizer=True
    ),
    "its-edit": replace(_BY_POSITION, scheme="transform"),
    "cgz": replace(_BY_POSITION, scheme="cgz", test="burn-in", entropy_threshold=8.0),
    "prc": replace(_BY_POSITION, scheme="prc", test="decoding", message_bits=4),
}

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
