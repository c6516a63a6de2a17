"""Verdicts, and the correction for the number of tests in a run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

from provenance.evidence import Evidence
from provenance.source.names import NOT_PYTHON, SYMBOLIC_LINK
from provenance.source.spans import Span

FALSE_DISCOVERY_RATE = 0.01
FEWEST_TESTS = 100


class Verdict(StrEnum):
    WATERMARKED = "watermarked"
    POSSIBLE = "possible"
    NOT_DETECTED = "not-detected"
    TOO_SHORT = "too-short"

    @property
    def is_flag(self) -> bool:
        return self in (Verdict.WATERMARKED, Verdict.POSSIBLE)


@dataclass(frozen=True, slots=True)
class Place:
    path: str
    name: str
    is_function: bool
    start_line: int
    end_line: int
    column: int
    cell: int | None

    @classmethod
    def of(cls, path: str, span: Span) -> Self:
        lines = span.start_line, span.end_line
        return cls(path, span.name, span.is_function, *lines, span.column + 1, span.cell)


@dataclass(frozen=True, slots=True)
class Origin:
    """The commit that brought in a text."""

    commit: str
    author: str
    email: str
    date: str


@dataclass(frozen=True, slots=True)
class Past:
    """What `scan` knows beyond the place."""

    origin: Origin | None
    """None if the text is older than a shallow clone."""
    is_edit: bool
    versions: int = 1
    tip: Place | None = None
    edited_since: bool = False


@dataclass(frozen=True, slots=True)
class Finding:
    place: Place
    evidence: Evidence
    past: Past | None = None
    verdict: Verdict = Verdict.NOT_DETECTED


class Skipped(NamedTuple):
    path: str
    reason: str

    @property
    def is_harmless(self) -> bool:
        """Whether there was no code to examine."""
        return self.reason in (NOT_PYTHON, SYMBOLIC_LINK)


class Ignored(NamedTuple):
    place: Place
    reason: str


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    false_alarm_rate: float
    skipped: list[Skipped] = field(default_factory=list)
    files: int | None = None
    commits: int | None = None
    shallow: bool = False
    ignored: list[Ignored] = field(default_factory=list)
    unexamined: list[Place] = field(default_factory=list)
    """What the hook's time did not stretch to."""

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(finding.verdict for finding in self.findings)

    @property
    def expected_by_chance(self) -> float:
        """The flags that a run of this size raises on unmarked code, on average over keys."""
        return (len(self.findings) - self.counts[Verdict.TOO_SHORT]) * self.false_alarm_rate

    @property
    def exit_status(self) -> int:
        return int(self.counts[Verdict.WATERMARKED] > 0)


def judge(tests: Iterable[Sequence[Finding]], rate: float, unfinished: int = 0) -> list[Finding]:
    """One finding for each test, given the versions that it tried, oldest first.

    Tests that are unfinished still count in the correction.
    """
    findings, tried = [], []
    for versions in tests:
        if long_enough := [found for found in versions if found.evidence.least_p <= rate]:
            tried.append([_pay_for_versions(found, len(long_enough)) for found in long_enough])
        elif versions[0].place.is_function:  # Nobody needs a line about each lone import.
            findings.append(_with_p(versions[0], 1.0, Verdict.TOO_SHORT))

    p_values = [min(found.evidence.p_value for found in versions) for versions in tried]
    threshold = discovery_threshold(p_values + [1.0] * unfinished)
    bars = {Verdict.WATERMARKED: min(rate, threshold), Verdict.POSSIBLE: rate}
    for versions, p_value in zip(tried, p_values, strict=True):
        # A flag goes to the first version that earns it, not to whoever edited it later.
        flags = (
            replace(found, verdict=verdict)
            for verdict, bar in bars.items()
            for found in versions
            if found.evidence.p_value <= bar
        )
        findings.append(next(flags, None) or _with_p(versions[0], p_value, Verdict.NOT_DETECTED))
    return sorted(findings, key=lambda f: (f.place.path, f.place.cell or 0, f.place.start_line))


def discovery_threshold(p_values: Sequence[float]) -> float:
    """The largest p-value that survives Benjamini-Hochberg."""
    step = FALSE_DISCOVERY_RATE / max(len(p_values), FEWEST_TESTS)
    ranks = [rank for rank, p in enumerate(sorted(p_values), start=1) if p <= rank * step]
    return max(ranks, default=0) * step


def _pay_for_versions(found: Finding, versions: int) -> Finding:
    paid = _with_p(found, min(1.0, found.evidence.p_value * versions), found.verdict)
    return replace(paid, past=found.past and replace(found.past, versions=versions))


def _with_p(found: Finding, p_value: float, verdict: Verdict) -> Finding:
    return replace(found, evidence=found.evidence._replace(p_value=p_value), verdict=verdict)
