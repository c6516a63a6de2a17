"""What goes into scoring and what comes out, as plain data, in process or through the daemon."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol


class Excerpt(NamedTuple):
    """All that a span's evidence depends on."""

    above: str
    """What precedes the text in its file, bounded. Ends with the text's indentation."""
    text: str
    signature_length: int = 0
    head_length: int = 0
    """Characters up to the end of the docstring, or else of the signature."""


class Evidence(NamedTuple):
    p_value: float
    score: float
    tokens: int
    watermark: str
    least_p: float
    """What the p-value could be at best, with this few tokens."""


class TokenEvidence(NamedTuple):
    start: int
    """Where the token begins in its excerpt's text."""
    evidence: float


Explanation = tuple[Evidence, list[TokenEvidence]]


class Priority(IntEnum):
    """Lower goes first."""

    EDIT = 0
    COMMIT = 1
    OPEN_FILE = 2
    BULK = 3


class Caller(NamedTuple):
    priority: Priority = Priority.BULK
    checkpoint: Callable[[], object] = lambda: None
    """Called often, from any thread. It may wait, or raise to abandon the work."""
    device: Callable[[str | None], object] = lambda _: None
    """Told None while a model loads, and its device once it is ready."""


PATIENT = Caller()


class Measurer(Protocol):
    def measure(
        self, excerpts: Sequence[Excerpt], caller: Caller = PATIENT
    ) -> Iterator[tuple[int, Evidence]]:
        """Each excerpt's index and evidence, as soon as it is ready."""

    def explain(self, excerpt: Excerpt, caller: Caller = PATIENT) -> Explanation:
        """Never cached: evidence by token gives keyed values away."""

    def warm_up(self, caller: Caller = PATIENT) -> None:
        """Load the scorers."""
