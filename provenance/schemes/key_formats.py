"""Keys, written as each generator writes them. No message here may quote one."""

import os
import re
from collections.abc import Callable
from random import Random, SystemRandom
from typing import NamedTuple

from provenance.marking.letter_values import parse_key

Key = tuple[int, ...]


class KeyFormat(NamedTuple):
    expected: str
    parse: Callable[[str], Key | None]
    draw: Callable[[Random], str]

    def new(self) -> str:
        return self.draw(SystemRandom())

    def public(self, number: int) -> str:
        """For experiments that must be repeatable."""
        return self.draw(Random(number))


def _number(text: str) -> Key | None:
    if not re.fullmatch(r"(?i)[0-9]{1,20}|0x[0-9a-f]{1,16}", text):
        return None
    number = int(text, 16 if "x" in text.lower() else 10)
    return (number,) if number < 2**64 else None


def _hexadecimal(text: str) -> Key | None:
    parts = re.split(r"\s*,\s*", text)
    is_valid = all(re.fullmatch(r"(?i)(0x)?[0-9a-f]{1,16}", part) for part in parts)
    return tuple(int(part, 16) for part in parts) if is_valid and len(parts) <= 2 else None


def _long_hexadecimal(text: str) -> Key | None:
    return tuple(parse_key(text) or ()) or None


def _numbers(text: str) -> Key | None:
    parts = re.split(r"\s*,\s*", text.strip("[], \n"))
    if len(parts) > 64 or not all(re.fullmatch(r"-?[0-9]{1,19}", part) for part in parts):
        return None
    numbers = tuple(map(int, parts))
    return numbers if all(-(2**63) <= number < 2**63 for number in numbers) else None


def _bytes(text: str) -> Key | None:
    if text.lower().startswith("0x"):
        is_valid = re.fullmatch(r"(?i)0x([0-9a-f]{2})+", text)
        return tuple(bytes.fromhex(text[2:])) if is_valid else None
    return tuple(os.fsencode(text)) or None


def _new_numbers(chance: Random) -> str:
    return ",".join(map(str, chance.sample(range(2**31), 30)))


KEY_FORMATS = {
    "number": KeyFormat(
        "a whole number below 2^64, in decimal or after 0x",
        _number,
        lambda chance: str(chance.getrandbits(63) | 1),
    ),
    "hexadecimal": KeyFormat(
        "up to 16 hexadecimal digits, or two such keys with a comma between",
        _hexadecimal,
        lambda chance: chance.randbytes(8).hex(),
    ),
    "128 bits": KeyFormat(
        "32 hexadecimal digits", _long_hexadecimal, lambda chance: chance.randbytes(16).hex()
    ),
    "numbers": KeyFormat("up to 64 whole numbers with commas between", _numbers, _new_numbers),
    "bytes": KeyFormat(
        "text, or bytes as 0x and pairs of hexadecimal digits",
        _bytes,
        lambda chance: "0x" + chance.randbytes(32).hex(),
    ),
}
