"""Plain data: what scoring hands to everything above it."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True, slots=True)
class Evidence:
    p_value: float
    score: float
    tokens: int
    watermark: str
    least_p: float
    """What the p-value could be at best, with this few tokens."""


class TokenEvidence(NamedTuple):
    start: int
    """Where the token begins in its span's text."""
    evidence: float
