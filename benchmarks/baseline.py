"""What the paper's loop would take over some functions, worked out from a sample of them."""

import random
import subprocess
import sys
from collections.abc import Sequence

from common import SMALL_MODEL, seconds

from provenance.evidence import Excerpt
from provenance.models.files import find_model
from provenance.models.tokenizer import load_tokenizer
from provenance.scoring.passage import FEWEST_TOKENS, tokenise, with_context

_SAMPLED = 60
_START = "import sys, transformers; transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1])"


def baseline_seconds(functions: Sequence[Excerpt]) -> dict[str, float]:
    """In each stock dtype, start-up included. Each function follows a generic prompt."""
    from reference import reference_score

    from provenance.models.loading import load_model
    from provenance.models.processor import has_bfloat16

    files = find_model(SMALL_MODEL, weights=True, download=True)
    tokenizer = load_tokenizer(files)
    spelled = [it for it in tokenise(functions, tokenizer) if len(it.tokens) >= FEWEST_TOKENS]
    texts = with_context(spelled, tokenizer, 0)
    sample = random.Random(0).sample(texts, min(_SAMPLED, len(texts)))
    total, sampled = (sum(len(tokens) for _, tokens in some) for some in (texts, sample))
    print(f"{len(texts):,} functions, of {total:,} tokens")
    start = [sys.executable, "-c", _START, files.folder]
    starting, times = seconds(lambda: subprocess.run(start, capture_output=True, check=True)), {}
    for dtype in (*["bfloat16"] * has_bfloat16(), "float32"):
        model = load_model(files, "auto", dtype)
        reference_score(model, sample[0])
        taken = sum(seconds(reference_score, model, it) for it in sample)
        times[dtype] = starting + taken * total / sampled
        print(f"| The paper's loop in {dtype} | {times[dtype]:,.0f} s |", flush=True)
    return times
