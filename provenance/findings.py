"""What a run reports."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from provenance.baseline import BaselineEntry
from provenance.config.settings import Settings
from provenance.evidence import Evidence, Excerpt
from provenance.source.names import ENVIRONMENT, NOT_PYTHON, SYMBOLIC_LINK
from provenance.source.units import Place, Unit

DELETED = "(deleted)"
"""Stands for the folder of code that the tip no longer has."""
_WIDEST_INTERVAL = 0.5


class Verdict(StrEnum):
    WATERMARKED = "watermarked"
    POSSIBLE = "possible"
    NOT_DETECTED = "not-detected"
    TOO_SHORT = "too-short"

    @property
    def is_flag(self) -> bool:
        return self in (Verdict.WATERMARKED, Verdict.POSSIBLE)


class Origin(NamedTuple):
    """The commit that brought in a text."""

    commit: str
    author: str
    email: str
    date: str
    subject: str = ""
    request: int | None = None
    """The number of the pull or merge request that it came with."""


class Past(NamedTuple):
    """What `scan` knows beyond the place."""

    origin: Origin | None
    """None if the text is older than a shallow clone."""
    is_edit: bool
    tip: Place | None = None
    edited_since: bool = False


class Finding(NamedTuple):
    unit: Unit
    """The version that stands for its function."""
    decisive: Evidence
    """What the verdict rests on: of an edit, the lines that it added."""
    verdict: Verdict = Verdict.NOT_DETECTED
    versions: int = 1
    whole: Evidence | None = None
    """For an edit, that of its whole function."""
    past: Past | None = None
    excerpt: Excerpt | None = None
    """For a flag."""
    settings: Settings | None = None
    """Those that it was tested under."""

    @property
    def place(self) -> Place:
        return self.unit.place

    @property
    def evidence(self) -> Evidence:
        """Of the whole function."""
        if self.whole is None:
            return self.decisive
        whole = self.whole.bonferroni(self.versions)
        return whole._replace(p_value=1.0) if self.verdict == Verdict.TOO_SHORT else whole

    @property
    def added(self) -> Evidence | None:
        """Of the lines that a diff added, if there is a diff."""
        return None if self.unit.commit is None else self.decisive

    @property
    def marked_lines(self) -> tuple[int, int] | None:
        """For a flag, the first and last line of the part that looks most marked."""
        rows = range(self.decisive.first_line, self.decisive.last_line + 1)
        return self.unit.added_lines(rows) if self.verdict.is_flag else None


class PoolKind(StrEnum):
    """Of two with the same members, the earlier here is shown."""

    COMMIT = "commit"
    BRANCH = "branch"
    RANGE = "range"
    FILE = "file"


class Pool(NamedTuple):
    """Functions that are tested together."""

    members: list[Unit]
    strongest: Unit
    """The member that is likeliest to be marked."""
    evidence: Evidence
    verdict: Verdict = Verdict.NOT_DETECTED
    kind: PoolKind = PoolKind.FILE
    commit: str | None = None
    """A branch's is its merge, and a range's its last."""
    origin: Origin | None = None
    """None for the staged changes too."""
    is_explained: bool = False
    """The findings within it, of functions or of smaller pools, say as much."""
    pasts: Mapping[Unit, Past | None] = MappingProxyType({})
    excerpts: Mapping[Unit, Excerpt] = MappingProxyType({})
    """Those two are for a flag."""
    settings: Settings | None = None

    @property
    def place(self) -> Place:
        return self.members[0].place


class Share(NamedTuple):
    """Of some lines, the part that is marked, with a 90% interval."""

    lines: int
    estimate: float | None
    """None if nothing was long enough to test."""
    low: float
    high: float

    @property
    def is_conclusive(self) -> bool:
        return self.high - self.low <= _WIDEST_INTERVAL


class Shares(NamedTuple):
    overall: Share
    by_period: dict[str, Share]
    """Years and months, such as 2025 and 2025-06."""
    by_folder: dict[str, Share]


class Skipped(NamedTuple):
    path: str
    reason: str
    repository: str | None = None
    is_gone: bool = False
    """It is a version that the tip no longer has."""

    @property
    def is_harmless(self) -> bool:
        """Whether it leaves none of the project's present Python code unexamined."""
        return self.is_gone or self.reason in (NOT_PYTHON, SYMBOLIC_LINK, ENVIRONMENT)


class Ignored(NamedTuple):
    place: Place
    reason: str
    is_stale: bool = False
    """Without the comment, it would not be flagged by itself."""
    is_new: bool = False
    """The comment is not in the base of the range."""


class Failure(NamedTuple):
    repository: str
    reason: str


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    false_alarm_rate: float
    pools: list[Pool] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    files: int | None = None
    commits: int | None = None
    shallow: bool = False
    ignored: list[Ignored] = field(default_factory=list)
    unexamined: list[Place] = field(default_factory=list)
    """What the hook's time did not stretch to."""
    excluded: int = 0
    """Files that patterns or git attributes left out."""
    other_languages: int = 0
    """Source files that are not Python."""
    baselined: int = 0
    stale_baseline: list[BaselineEntry] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    lost_workers: list[str] = field(default_factory=list)
    tip: str | None = None
    """The newest commit of a scan of one repository."""
    paths_are_as_named: bool = False
    """Otherwise they are from the top of the repository."""
    since: str | None = None
    until: str | None = None
    """The moments that `--since` and `--until` were taken for."""
    dates: tuple[str, str] | None = None
    """Of the oldest and the newest commit."""
    scanned: list[str] = field(default_factory=list)
    """What was asked for, in words."""
    tests: int = 0
    bar: float = 0
    """The highest p-value that is `watermarked` in this run."""
    shares: Shares | None = None
    configs: set[Settings] = field(default_factory=set)
    """Those that apply to the files that changed."""
    overruled_configs: list[str] = field(default_factory=list)
    """Config files on disk that differ from the base's, which applied."""
    is_provisional: bool = False
    """The hook had no time for the model, or to tell all old code from new."""
    loose_fingerprints: dict[str, str] = field(default_factory=dict)
    """By fingerprint, for all that was read."""

    @cached_property
    def counts(self) -> Counter[Verdict]:
        return Counter(finding.verdict for finding in self.findings)

    @property
    def flags(self) -> list[Finding]:
        return [found for found in self.findings if found.verdict.is_flag]

    @property
    def flagged_pools(self) -> list[Pool]:
        return [pool for pool in self.pools if pool.verdict.is_flag]

    @property
    def telling_pools(self) -> list[Pool]:
        """Those that are shown: they say more than the findings within them."""
        return [pool for pool in self.flagged_pools if not pool.is_explained]

    @property
    def flag_count(self) -> int:
        return len(self.flags) + len(self.telling_pools)

    @property
    def expected_by_chance(self) -> float:
        """The flags that a run of this size raises on unmarked code, on average over keys."""
        tests = len(self.findings) - self.counts[Verdict.TOO_SHORT] + len(self.pools)
        return tests * self.false_alarm_rate

    @property
    def is_complete(self) -> bool:
        """The one rule for whether a run that finds nothing is clean."""
        has_gaps = (
            self.unexamined or self.failures or not all(it.is_harmless for it in self.skipped)
        )
        return not has_gaps

    @property
    def is_watermarked(self) -> bool:
        return Verdict.WATERMARKED in {*self.counts, *(pool.verdict for pool in self.pools)}
