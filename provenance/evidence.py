"""What goes into scoring and what comes out, as plain data, in process or through the daemon."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple, Protocol, Self

CONTEXT_CHARACTERS = 2400


class Excerpt(NamedTuple):
    """All that a span's evidence depends on."""

    above: str
    """What precedes the text in its file, bounded. Ends with the text's indentation."""
    text: str
    signature_lines: int = 0
    head_lines: int = 0
    """Up to the end of the docstring, or else of the signature."""
    counted: str = ""
    """If only some lines count, a character for each line: "+" for those."""
    near: int = 0
    """The length of the end of `above` that serves as a short context. 0 is all of it."""

    @property
    def indentation(self) -> str:
        return self.above.rpartition("\n")[2]

    @property
    def digest(self) -> str:
        fields = f"{len(self.above)} {self[2:]} {self.above}{self.text}"
        return hashlib.blake2b(fields.encode(errors="surrogatepass"), digest_size=16).hexdigest()


Subject = Sequence[Excerpt]
"""What one p-value is about: an excerpt, or a pool of several."""


def subject_name(digests: Sequence[str]) -> str:
    """From its excerpts' digests."""
    return hashlib.blake2b("".join(digests).encode(), digest_size=16).hexdigest()


class Spelling(StrEnum):
    """How the assistant may have written what is now in the file."""

    AS_IS = "as-is"
    REINDENTED = "re-indented"
    JSON = "json-escaped"


class Evidence(NamedTuple):
    p_value: float
    score: float
    tokens: int
    min_attainable_p: float
    """What the p-value could be at best, with this few tokens."""
    watermark: str = ""
    first_line: int = 0
    last_line: int = 0
    """The part of an excerpt that looks most marked, counted from 0."""
    spelling: str = Spelling.AS_IS
    dismissed: bool = False
    """By the screen, whose rough p-value this then is."""
    by_token: Sequence[tuple[int, float]] | None = None
    """On request: where each token begins in the excerpt's text, and its evidence."""
    strength: float = 0
    """About the z-score to expect if all of it is marked. It does not depend on the key."""
    z_score: float = 0
    """Standard normal in unmarked code, which no correction of the p-value changes."""

    @property
    def rank(self) -> tuple[bool, float, float]:
        """Lower is stronger."""
        return self.dismissed, self.p_value, self.min_attainable_p

    def bonferroni(self, tries: float) -> Self:
        """As the best of this many tests."""
        return self._replace(p_value=min(1.0, self.p_value * tries)) if tries > 1 else self


class Mode(StrEnum):
    FULL = "full"
    SCREEN_FIRST = "screen first"
    SCREEN = "screen"
    BY_TOKEN = "by token"
    """The full test. Never cached, since evidence by token gives keyed values away."""


class Priority(IntEnum):
    """Lower goes first."""

    EDIT = 0
    COMMIT = 1
    OPEN_FILE = 2
    BULK = 3
    FOLLOW_UP = 4


class RequestContext(NamedTuple):
    priority: Priority = Priority.BULK
    checkpoint: Callable[[], object] = lambda: None
    """Called often, from any thread. It may wait, or raise to abandon the work."""
    device: Callable[[str | None], object] = lambda _: None
    """Told None while a model loads, and its device once it is ready."""


DEFAULT_REQUEST = RequestContext()


class Analyser(Protocol):
    """Of one set-up, in this process or in the daemon."""

    has_scorer: bool

    def analyse(
        self,
        subjects: Sequence[Subject],
        mode: Mode = Mode.FULL,
        request: RequestContext = DEFAULT_REQUEST,
    ) -> Iterator[tuple[int, Evidence]]:
        """Each subject's index and evidence, as soon as it is ready."""

    def recall(
        self, names: Sequence[str], mode: Mode, request: RequestContext = DEFAULT_REQUEST
    ) -> list[Evidence | None]:
        """What the cache has of the same, so that a subject's text need not be read."""

    def warm_up(self, request: RequestContext = DEFAULT_REQUEST) -> None:
        """Load the scorers."""


def explain(
    analyser: Analyser, excerpt: Excerpt, request: RequestContext = DEFAULT_REQUEST
) -> Evidence:
    [(_, evidence)] = analyser.analyse([[excerpt]], Mode.BY_TOKEN, request)
    return evidence
