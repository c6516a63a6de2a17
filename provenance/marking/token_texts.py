"""What tokens say, whichever library's tokenizer they are from."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

_WORD = re.compile(r"([^A-Za-z]*)([A-Za-z])")
_MARKER = re.compile(r"\s*[<\[].*[A-Za-z].*[>\]]")


class Word(NamedTuple):
    """How a token begins, if it has a letter."""

    lead: str
    """Spaces and punctuation before the letter."""
    letter: int
    """From 1 for a to 26 for z."""


def word_of(text: str) -> Word | None:
    found = _WORD.match(text)
    return Word(found[1], ord(found[2]) & 31) if found else None


class TokenTexts(NamedTuple):
    texts: list[str]
    """By id. Empty for a marker, and for padding past the tokenizer's last id."""
    markers: dict[int, str]
    """Tokens that are not text, such as the end of a turn."""


def token_texts(tokenizer: Any, size: int) -> TokenTexts:
    """From a tokenizer of transformers or of vLLM, for a model with this many logits."""
    added = {
        id: text for text, id in tokenizer.get_added_vocab().items() if _MARKER.fullmatch(text)
    }
    markers = dict.fromkeys(tokenizer.all_special_ids, "") | added
    known = [id for id in tokenizer.get_vocab().values() if id < size and id not in markers]
    decoded = dict(zip(known, decode_each(tokenizer, known), strict=True))
    return TokenTexts([decoded.get(id, "") for id in range(size)], markers)


def decode_each(tokenizer: Any, ids: Iterable[int]) -> list[str]:
    """Some decoders drop the space that a text begins with, so a bracket goes first."""
    encoded = tokenizer.encode("(", add_special_tokens=False)
    lead = getattr(encoded, "ids", encoded)
    return [tokenizer.decode([*lead, id]).partition("(")[2] for id in ids]
