"""The keyed function of the `letters` mark, version 1.

Marked code is stored data, so nothing here may change. docs/letters.md specifies it.
"""

import hashlib
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

LETTERS = 26
LETTER_BITS = 5
CONTEXT_LETTERS = 12
CONTEXT_BITS = CONTEXT_LETTERS * LETTER_BITS
ROW_BITS = 18
_LABEL = b"provenance letters 1"
_SYMBOL = re.compile(r"\\[A-Za-z]|[A-Za-z#\n]")
_HASH = 27
LINE_ENDS = ("\n", "\\n")


class KeyTable(NamedTuple):
    """As secret as the key."""

    multiplier: int
    """Odd, and as a signed 64-bit number."""
    values: bytes
    """For each row, a little-endian 16-bit value for each letter."""

    def __repr__(self) -> str:
        return "KeyTable(...)"


def parse_key(text: str) -> bytes | None:
    return bytes.fromhex(text[-32:]) if re.fullmatch(r"(?i)(0x)?[0-9a-f]{32}", text) else None


def key_table(key: bytes) -> KeyTable:
    stream = hashlib.shake_256(_LABEL + key).digest(8 + 2 * LETTERS * 2**ROW_BITS)
    return KeyTable(int.from_bytes(stream[:8], "little", signed=True) | 1, stream[8:])


def contexts(text: str) -> Iterator[tuple[int, int]]:
    """Each offset at which the context changes, and the context from there on.

    A context is the last letters, in either case, with the newest in the lowest bits. A letter
    after a backslash does not count. From a "#", which counts too, letters count only until the
    line ends, so the code around a comment keeps its mark without it.
    """
    context, before_comment = 0, None
    for found in _SYMBOL.finditer(text):
        symbol = found[0]
        if symbol in LINE_ENDS:
            if before_comment is None:
                continue
            context, before_comment = before_comment, None
        elif len(symbol) == 1:
            if symbol == "#" and before_comment is None:
                before_comment = context
            code = _HASH if symbol == "#" else ord(symbol) & 31
            context = (context << LETTER_BITS | code) & 2**CONTEXT_BITS - 1
        else:
            continue
        yield found.end(), context


def context_after(text: str) -> int:
    return max(contexts(text), default=(0, 0))[1]


def rows_of(contexts: Any, multiplier: int) -> Any:
    """Each context's row of the table. Arrays and tensors of 64-bit numbers wrap around alike."""
    return (contexts * multiplier >> 64 - ROW_BITS) & 2**ROW_BITS - 1
