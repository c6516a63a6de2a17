"""Telling code from prose, one character at a time, in plain or JSON-escaped text.

It may be started anywhere in a text. When in doubt it says code, where the mark changes least.
"""

import functools
import re
import string
from enum import IntEnum


class Zone(IntEnum):
    CODE = 0
    PROSE = 1
    """A comment, a function's docstring, or a message such as an exception's."""
    ESCAPE = 2
    """Just after a backslash."""


# From each place, where each kind of character leads. "A" is any capital, "a" any small letter,
# and "?" any character that is not listed. Without "?", those lead where they do from "code".
_PLACES = {
    "code": {"#": "hash", "(": "call", ")": "header", '"': "quote", "'": "quote", "?": "code"},
    "quote": {"#": "code"},
    "hash": {" ": "comment", "#": "hash"},
    # A double quote, or a single one that is no apostrophe, may end a string that held the "#".
    "comment": {"\n": "code", '"': "code", "'": "code", "a": "comment word", "?": "comment"},
    "comment word": {"\n": "code", '"': "code", "a": "comment word", "?": "comment"},
    "header": {"\n": "code", "#": "hash", "(": "call", '"': "quote", ":": "colon", "?": "header"},
    "colon": {" ": "colon", "\n": "body"},
    "body": {" ": "body", "\n": "body", '"': "opening", "'": "opening"},
    "opening": {'"': "nearly open", "'": "nearly open"},
    "nearly open": {'"': "docstring", "'": "docstring"},
    "docstring": {'"': "closing", "'": "closing", ">": "prompt", "?": "docstring"},
    "prompt": {">": "code", '"': "closing", "'": "closing", "?": "docstring"},
    "closing": {'"': "nearly closed", "'": "nearly closed", "?": "docstring"},
    "nearly closed": {'"': "code", "'": "code", "?": "docstring"},
    # A message is a call's first string, if it begins like a sentence. Its first two words count as
    # code, so that a name such as "Order date" is safe.
    "call": {" ": "call", "\n": "call", "a": "prefix", '"': "argument", "'": "argument"},
    "prefix": {'"': "argument", "'": "argument"},
    "argument": {"A": "capital", "#": "code"},
    "capital": {"a": "first word"},
    "first word": {"a": "first word", " ": "second word"},
    "second word": {"a": "second word", " ": "message"},
    "message": {"\n": "code", '"': "code", "'": "code", "{": "code", "?": "message"},
}
_PROSE = ("comment", "comment word", "docstring", "message")
_STATES = [(place, is_escaped) for is_escaped in (False, True) for place in _PLACES]
_KINDS = str.maketrans(
    dict.fromkeys(string.ascii_lowercase, "a")
    | dict.fromkeys(string.ascii_uppercase, "A")
    | {"n": "n", "t": "t", "r": "t", "\t": " ", "\r": " "}
)
_ESCAPES = {"n": "\n", "t": " ", "a": "?", "A": "?"}
_REPEATS = re.compile(r"(?<!\\)([ant]{2})[ant]+|( ) +")

START = 0
ZONES = [
    Zone.ESCAPE if is_escaped else Zone.PROSE if place in _PROSE else Zone.CODE
    for place, is_escaped in _STATES
]
"""By state."""


def moves(text: str) -> tuple[int, ...]:
    """From each state, the state after this text."""
    return _moves(_REPEATS.sub(r"\1\2", text.translate(_KINDS)))


@functools.lru_cache(2**14)
def _moves(kinds: str) -> tuple[int, ...]:
    states = tuple(range(len(_STATES)))
    for kind in kinds:
        states = tuple(map(_step(kind).__getitem__, states))
    return states


@functools.lru_cache(256)
def _step(kind: str) -> list[int]:
    if kind == "\\":
        return [_STATES.index((place, True)) for place, _ in _STATES]
    plain, escaped = "a" if kind in "nt" else kind, _ESCAPES.get(kind, kind)
    return [
        _STATES.index((_next(place, escaped if is_escaped else plain), False))
        for place, is_escaped in _STATES
    ]


def _next(place: str, kind: str) -> str:
    ways = _PLACES[place]
    return ways.get(kind) or ways.get("?") or _next("code", kind)
