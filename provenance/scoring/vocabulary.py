"""Facts about token ids, worked out as the ids turn up."""

import functools
import keyword
import zlib
from collections.abc import Callable
from enum import IntEnum

import numpy as np
from tokenizers import Tokenizer

from provenance.marking.token_texts import word_of
from provenance.schemes.streams import Ids
from provenance.scoring.variants import Variant

COMMON = (
    " return", " if", " in", " for", " else", " elif", " not", " is", " and", " or", " raise",
    " while", " try", " except", " None", " True", " False", " self", "self", " len", "len",
    " range", " isinstance", "append", " ValueError", " i", "i", " the", " a", " #",
    "(", ")", "[", "]", ":", ".", "._", "_", ",", "=", "-", "):", "()", "))", ")):", "():", "])",
    "]:", "],", '("', "('", '")', "')", '"', "'", ' "', " '", " (", " [", " []",
    " =", " ==", " +", " -", " *", " %", " <", " >", " +=", "0", "1", "2",
)  # fmt: skip
"""The texts of Python's commonest tokens."""


class Kind(IntEnum):
    BREAK = 0
    SPACE = 1
    KEYWORD = 2
    WORD = 3
    """With a space before it."""
    PIECE = 4
    """Letters without one."""
    NUMBER = 5
    OPERATOR = 6
    """With a space before it."""
    CLOSER = 7
    JOINER = 8
    OPENER = 9
    COMMENT = 10
    ESCAPE = 11


class Vocabulary:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self._size = max(tokenizer.get_vocab_size(), 1)
        self._kinds, self._common, self._words = np.full((3, self._size), -1)
        self._respelled = functools.lru_cache(16)(lambda _: np.full(self._size, -1))
        # Some decoders drop the space that a text begins with.
        self._lead = self._encoded("(")

    def kinds(self, ids: Ids) -> Ids:
        return self._look_up(self._kinds, ids, lambda id: _kind(self.text(id)))

    def common(self, ids: Ids) -> Ids:
        """Each one's place in COMMON, counted from 1, or else 0."""

        def place(id: int) -> int:
            text = self.text(id).rstrip("\n")
            return COMMON.index(text) + 1 if text in COMMON else 0

        return self._look_up(self._common, ids, place)

    def words(self, ids: Ids) -> tuple[Ids, Ids]:
        """A label for what precedes each one's first letter, and that letter from 1, or else 0."""

        def packed(id: int) -> int:
            word = word_of(self.text(id))
            return zlib.crc32(word.lead.encode()) * 32 + word.letter if word else 0

        return np.divmod(self._look_up(self._words, ids, packed), 32)

    def respelled(self, ids: Ids, variant: Variant) -> Ids:
        """The token with which each would begin in another spelling."""

        def first_token(id: int) -> int:
            text = self.text(id)
            if (other := variant.apply(text)) == text:
                return id
            # SentencePiece would give a lone token a leading space. Nothing merges with a digit.
            lead, ids = (self._encoded(it) for it in ("0", f"0{other}"))
            return next(iter(ids[len(lead) :]), id)

        return self._look_up(self._respelled(variant), ids, first_token)

    def _look_up(self, table: Ids, ids: Ids, work_out: Callable[[int], int]) -> Ids:
        ids = np.minimum(ids, self._size - 1)
        for id in set(ids[table[ids] < 0].tolist()):
            table[id] = work_out(id)
        return table[ids]

    def _encoded(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def text(self, id: int) -> str:
        return self.tokenizer.decode([*self._lead, id]).partition("(")[2]


def _kind(text: str) -> Kind:
    word = text.strip()
    if "\\" in text or text == "n":
        return Kind.ESCAPE
    if not word:
        return Kind.BREAK if "\n" in text else Kind.SPACE
    if word[0].isdigit():
        return Kind.NUMBER
    if word[-1].isalpha() and text[0] != " ":
        return Kind.PIECE
    if word[-1].isalpha():
        return Kind.KEYWORD if keyword.iskeyword(word) or word == "self" else Kind.WORD
    if word[0] == "#":
        return Kind.COMMENT
    if text[0] == " ":
        return Kind.OPERATOR
    if word[0] in "([{":
        return Kind.OPENER
    return Kind.JOINER if word in "._" else Kind.CLOSER
