"""The two halves of scoring: a scorer that never sees a key, and a test that never sees a model."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from provenance.evidence import Evidence, RequestContext
from provenance.schemes.arrays import Device
from provenance.schemes.scheme import Prediction
from provenance.scoring.passage import Passage, TokenIds


class Scorer(Protocol):
    """A language model, wherever it runs. Making one is cheap: it loads when it is first asked."""

    @property
    def most_candidates(self) -> int: ...

    @property
    def identity(self) -> object:
        """JSON that changes with anything that would change its predictions."""

    @property
    def arrays(self) -> Device:
        """Where tests may best do their arithmetic."""

    def predict(
        self, texts: Sequence[TokenIds], candidates: int, request: RequestContext
    ) -> Iterator[dict[int, Prediction]]:
        """By each text's index, in batches as they are ready. With no texts, it only loads."""


class Conditions(NamedTuple):
    """What a test is told of the run."""

    false_alarm_rate: float
    tries: int
    """How many tests share that rate. The caller multiplies p-values by this."""
    has_scorer: bool
    is_exact: bool = False
    """The scorer runs in full precision."""

    @property
    def lowest_level(self) -> float:
        """A screen dismisses nothing below this, so that a rough p-value is never a flag."""
        return 20 * self.false_alarm_rate


ALONE = Conditions(0.001, tries=1, has_scorer=False)
"""For a test that is used by itself."""


class Test(Protocol):
    """Of one key. A subject is one passage or a pool, and no result depends on other subjects."""

    candidates: int
    """How many it needs a scorer to predict at each position."""

    def screen(self, subjects: Sequence[Sequence[Passage]]) -> Iterable[Evidence]:
        """Cheaply, with no predictions. What is `dismissed` is not worth the full test."""

    def run(
        self, subjects: Sequence[Sequence[Passage]], arrays: Device, by_token: bool
    ) -> Iterable[Evidence]:
        """With true p-values. If the profile has a scorer, each passage has its prediction."""
