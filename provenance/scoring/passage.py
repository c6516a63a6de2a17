"""An excerpt as tokens, in each of its variants."""

import copy
import itertools
import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from tokenizers import Encoding, Tokenizer

from provenance.evidence import Excerpt, Spelling
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Prediction
from provenance.schemes.streams import Flags, Ids
from provenance.scoring.variants import AS_IS, Variant, variants_of

FEWEST_TOKENS = 16
GENERIC_PROMPT = "Here is the Python function:\n\n```python"
_SIGNATURE_WEIGHT = 0.3
_ESCAPE = re.compile(r"\\(.)")


TokenIds = tuple[list[int], list[int]]
"""What a scorer reads: a context, and then the tokens to predict."""


@dataclass(eq=False)
class Passage:
    context: list[int]
    """Tokens before those that are tested. It is never empty: it ends with the excerpt's first."""
    tokens: list[int]
    starts: Sequence[int] = ()
    """Where each token begins in `text`."""
    excerpt: Excerpt = Excerpt("", "")  # noqa: RUF009
    text: str = ""
    """The excerpt's, respelled."""
    variant: Variant = AS_IS
    chance: float = 1.0
    others: Sequence["Passage"] = ()
    """Its other variants, if it is the text as it is."""
    prediction: Prediction | None = None

    @property
    def variants(self) -> list["Passage"]:
        return [self, *self.others]

    @property
    def lines(self) -> int:
        return self.excerpt.text.count("\n") + 1

    def with_top(self, candidates: int) -> "Passage":
        trimmed = copy.copy(self)
        trimmed.prediction = self.prediction and self.prediction.top(candidates)
        return trimmed

    @cached_property
    def line_starts(self) -> list[int]:
        """The first token of each line, and the number of tokens. A line begins with its break."""
        if self.variant.spelling == Spelling.JSON:
            lines, gap = self.text.replace("\\\\", "__").split("\\n"), 2
        else:
            lines, gap = self.text.split("\n"), 1
        breaks = itertools.accumulate((len(line) + gap for line in lines), initial=-gap)
        *starts, _ = (bisect_left(self.starts, place) for place in breaks)
        return [*starts, len(self.tokens)]

    @cached_property
    def landmarks(self) -> list[int]:
        """For each token, the characters before it that no respelling changes."""
        text = self.text
        if self.variant.spelling == Spelling.JSON:
            text = _ESCAPE.sub(lambda escape: "  " if escape[1] in "nt" else escape[0], text)
        codes = np.frombuffer(text.encode("utf-32-le"), dtype=np.uint32)
        is_solid = (
            (codes != ord(" ")) & (codes != ord("\\")) & (codes != ord("\n")) & (codes != ord("\t"))
        )
        return np.concatenate([[0], is_solid.cumsum()])[list(self.starts)].tolist()

    def first_token_of(self, line: int) -> int:
        return line and self.line_starts[min(line, len(self.line_starts) - 1)]

    @cached_property
    def is_tested(self) -> Flags:
        """[tokens]"""
        if not self.excerpt.counted:
            return np.ones(len(self.tokens), dtype=np.bool_)
        return np.repeat([flag == "+" for flag in self.excerpt.counted], np.diff(self.line_starts))

    @cached_property
    def weights(self) -> Floats:
        """[tokens]. A signature is usually given to the assistant, or dictated by its prompt."""
        weights = self.is_tested.astype(np.float32)
        weights[: self.first_token_of(self.excerpt.signature_lines)] *= _SIGNATURE_WEIGHT
        return weights

    @cached_property
    def tested(self) -> int:
        return int(self.is_tested.sum()) if self.excerpt.counted else len(self.tokens)


def tokenise(excerpts: Sequence[Excerpt], tokenizer: Tokenizer) -> list[Passage]:
    chances = list(map(variants_of, excerpts))
    jobs = [
        (excerpt, variant, chance, variant.apply(_line_start(excerpt)))
        for excerpt, own in zip(excerpts, chances, strict=True)
        for variant, chance in own.items()
    ]
    texts = [variant.apply(_line_start(excerpt) + excerpt.text) for excerpt, variant, *_ in jobs]
    encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    passages = (
        _passage(encoding, len(lead), excerpt, text[len(lead) :], variant, chance)
        for (excerpt, variant, chance, lead), text, encoding in zip(
            jobs, texts, encodings, strict=True
        )
    )
    grouped = [list(itertools.islice(passages, len(own))) for own in chances]
    for as_is, *others in grouped:
        as_is.others = others
    return [variants[0] for variants in grouped]


def with_context(passages: Sequence[Passage], tokenizer: Tokenizer, tokens: int) -> list[TokenIds]:
    """As the scorer reads them: after a prompt and at most this many tokens from above."""
    prompt = tokenizer.encode(GENERIC_PROMPT, add_special_tokens=False).ids
    if not tokens:
        return [(prompt + passage.context, passage.tokens) for passage in passages]
    # In one piece with the first token, or its neighbour would read these lines as other tokens.
    texts = [it.excerpt.above + it.text[: next(iter(it.starts), 0)] for it in passages]
    above = tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    return [
        (prompt + encoding.ids[-tokens - len(passage.context) :], passage.tokens)
        for passage, encoding in zip(passages, above, strict=True)
    ]


class Positions(NamedTuple):
    """The tokens of several passages, end to end."""

    tokens: Ids
    contexts: Ids
    """[tokens, width]: the tokens before each. Those before a passage's context are zeros."""
    owners: Ids
    """[tokens]: the passage that each is in."""
    bounds: list[int]
    """Where each passage begins, and where the last ends."""

    @classmethod
    def of(cls, passages: Sequence[Passage], width: int) -> Self:
        lengths = [len(passage.tokens) for passage in passages]
        padded = (([0] * width + it.context[-width:])[-width:] + it.tokens for it in passages)
        ids = np.fromiter(itertools.chain.from_iterable(padded), np.int64)
        owners = np.repeat(np.arange(len(passages)), lengths)
        starts = np.arange(len(owners)) + width * owners
        bounds = list(itertools.accumulate(lengths, initial=0))
        return cls(ids[starts + width], ids[starts[:, None] + np.arange(width)], owners, bounds)


def _line_start(excerpt: Excerpt) -> str:
    return "\n" + excerpt.indentation


def _passage(
    encoding: Encoding, lead: int, excerpt: Excerpt, text: str, variant: Variant, chance: float
) -> Passage:
    ids, starts = encoding.ids, [start - lead for start, _ in encoding.offsets]
    first = max(bisect_left(starts, 1), 1)
    return Passage(ids[:first], ids[first:], starts[first:], excerpt, text, variant, chance)
