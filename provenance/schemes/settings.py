"""How a setting is declared, and the settings of schemes. Quick to import."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple


class Rule(NamedTuple):
    expected: str
    accepts: Callable[[Any], object]


def setting(rule: Rule, default: Any = None) -> Any:
    """A dataclass field that a config file may set. With MISSING as its default, it must."""
    return field(default=default, metadata={"rule": rule})


def rules_of(declared: Any) -> dict[str, Rule]:
    """By the names that a config file uses."""
    return {
        it.name.replace("_", "-"): it.metadata["rule"] for it in fields(declared) if it.metadata
    }


def number(expected: str, accepts: Callable[[float], bool]) -> Rule:
    return Rule(
        f"a number {expected}", lambda value: type(value) in (int, float) and accepts(value)
    )


def between(least: float, most: float) -> Rule:
    return number(f"from {least:,} to {most:,}", lambda value: least <= value <= most)


def whole_number(least: int, most: int) -> Rule:
    return Rule(
        f"a whole number from {least:,} to {most:,}",
        lambda value: type(value) is int and least <= value <= most,
    )


def text(expected: str, pattern: str) -> Rule:
    return Rule(expected, lambda value: isinstance(value, str) and re.fullmatch(pattern, value))


def one_of(choices: Collection[str]) -> Rule:
    return Rule(f"one of {', '.join(choices)}", lambda it: isinstance(it, str) and it in choices)


MOST_CONTEXT_TOKENS = 640
SHARE = number("between 0 and 1", lambda value: 0 < value < 1)


@dataclass(frozen=True, kw_only=True)
class Constants:
    """A preset has values for those that its scheme uses, and a profile may change those."""

    context_width: int | None = setting(whole_number(1, 64))
    context_tokens: int | None = setting(whole_number(0, MOST_CONTEXT_TOKENS))
    """The most of the file above a function that the scorer reads."""
    margin: float | None = setting(between(0, 10))
    comment_margin: float | None = setting(between(0, 10))
    gamma: float | None = setting(between(0.01, 0.99))
    delta: float | None = setting(number("above 0, up to 100", lambda value: 0 < value <= 100))
    entropy_threshold: float | None = setting(between(0, 20))
    alpha: float | None = setting(between(0, 1))
    mixing_probability: float | None = setting(SHARE)
    message_bits: int | None = setting(whole_number(2, 10))
    """Each costs 0.7 nats to search for, and a function has only a few nats of evidence."""
    sampling_table_seed: int | None = setting(whole_number(0, 2**63 - 1))
    sampling_table_size: int | None = setting(whole_number(1024, 2**24))


CONSTANTS = tuple(it.name for it in fields(Constants))
