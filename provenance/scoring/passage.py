"""An excerpt as tokens."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from provenance.evidence import Excerpt

GENERIC_PROMPT = "Here is the Python function:\n\n```python"
_SHORT_CONTEXT = 32
_CHARACTERS_A_TOKEN = 8


@dataclass(frozen=True)
class Passage:
    context: list[int]
    """Read by the model and not scored. Ends with the excerpt's first token, so is never empty."""
    tokens: list[int]
    starts: list[int]
    """Where each token begins in the excerpt's text."""
    signature_tokens: int = 0
    head_tokens: int = 0
    """Tokens up to the end of the docstring, or else of the signature."""

    def contexts(self, width: int) -> NDArray[np.int64]:
        """[tokens, width]: the tokens before each. Those before the context are zeros."""
        before = ([0] * width + self.context)[-width:] + self.tokens[:-1]
        return np.lib.stride_tricks.sliding_window_view(np.array(before, dtype=np.int64), width)


def with_context(excerpt: Excerpt, tokens: int) -> Excerpt:
    """Less whatever cannot be among this many tokens above it."""
    line_start = "\n" + excerpt.above.rpartition("\n")[2]
    # A few tokens from above help to predict indented code, but not top-level code.
    if not tokens or (line_start == "\n" and tokens <= _SHORT_CONTEXT):
        return excerpt._replace(above=line_start)
    return excerpt._replace(above=excerpt.above[-tokens * _CHARACTERS_A_TOKEN :])


def tokenize(
    excerpt: Excerpt, tokenizer: Tokenizer, context_tokens: int = _SHORT_CONTEXT
) -> Passage:
    """Encoded along with the text above, so that tokens break where they do in the file."""
    excerpt = with_context(excerpt, context_tokens)
    encoding = tokenizer.encode(excerpt.above + excerpt.text, add_special_tokens=False)
    ids = encoding.ids
    starts = [start - len(excerpt.above) for start, _ in encoding.offsets]
    first = max(bisect_left(starts, 1), 1)
    starts = starts[first:]
    return Passage(
        context=ids[:first][-max(context_tokens, 2) :],
        tokens=ids[first:],
        starts=starts,
        signature_tokens=bisect_left(starts, excerpt.signature_length),
        head_tokens=bisect_left(starts, excerpt.head_length),
    )
