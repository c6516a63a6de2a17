"""What is known about an open document."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from provenance.evidence import Evidence, Excerpt
from provenance.findings import Finding, Pool
from provenance.jobs.measuring import name_of
from provenance.jobs.pools import groupings
from provenance.jobs.verdicts import judge
from provenance.source.files import text_spans
from provenance.source.spans import Span
from provenance.source.units import Unit, make_unit
from provenance_lsp.projects import Project, Status


@dataclass(frozen=True)
class Snapshot:
    """One version of the text. Its lines are those of the protocol, not of `str.splitlines`."""

    version: int = -1
    lines: list[str] = field(default_factory=list)
    spans: dict[Unit, Span] = field(default_factory=dict)

    @classmethod
    def of(cls, version: int, text: str) -> "Snapshot":
        spans = (span for span in text_spans(text) if span.shape.ignore_reason is None)
        return cls(
            version, re.split(r"\r\n|\r|\n", text), {make_unit("", it)[0]: it for it in spans}
        )

    def first_line_changed_from(self, earlier: "Snapshot") -> int:
        pairs = enumerate(zip(self.lines, earlier.lines, strict=False), start=1)
        shorter = min(len(self.lines), len(earlier.lines))
        return next((number for number, (new, old) in pairs if new != old), shorter)


@dataclass
class Document:
    uri: str
    folder: Path | None
    version: int
    text: str
    path: Path | None = None
    project: Project | None = None
    status: Status | None = None
    """Why it has no results, if so."""
    snapshot: Snapshot = field(default_factory=Snapshot)
    results: list[tuple[Span, Finding]] = field(default_factory=list)
    pools: list[Pool] = field(default_factory=list)
    """The file's pooled finding, if it says more than the functions' own."""
    heat_map_line: int | None = None
    task: asyncio.Task[None] | None = None
    _evidence: dict[str, Evidence] = field(default_factory=dict)
    """By the name of a function or of a group of them."""
    _pooled: list[Evidence] = field(default_factory=list)
    """The last complete results of the groups, which stand in while those are scored again."""
    _by_text: dict[str, Evidence] = field(default_factory=dict)
    """Stands in while only a function's context has changed, so that its flag does not blink."""

    @property
    def is_current(self) -> bool:
        return self.snapshot.version == self.version

    @property
    def has_results(self) -> bool:
        return bool(self.results or self.pools)

    def use(self, project: Project) -> None:
        if project != self.project:
            self.project, self._evidence, self._by_text, self._pooled = project, {}, {}, []
            self.results, self.pools = [], []

    def take(self, snapshot: Snapshot) -> tuple[list[list[Unit]], list[list[Unit]]]:
        """Move on to a new version. Gives functions to score, the edited one first; and groups."""
        edited = snapshot.first_line_changed_from(self.snapshot)
        self.snapshot = snapshot
        spans, known = snapshot.spans, self._evidence
        groups = [group for pool in groupings(spans) for group in pool.groups]
        alone = [[unit] for unit in spans]
        texts = (span.text for span in spans.values())
        self._by_text = {text: self._by_text[text] for text in texts if text in self._by_text}
        self._evidence = {
            name: known[name] for name in map(name_of, alone + groups) if name in known
        }
        self._judge()

        def urgency(group: list[Unit]) -> tuple[bool, bool, int]:
            span = spans[group[0]]
            return (
                edited not in span.lines,
                span.text in self._by_text,
                abs(span.start_line - edited),
            )

        alone, groups = (
            [it for it in some if name_of(it) not in known] for some in (alone, groups)
        )
        return sorted(alone, key=urgency), groups

    def subject(self, group: list[Unit]) -> list[Excerpt]:
        return [self.snapshot.spans[unit].excerpt for unit in group]

    def learn(self, measured: Iterable[tuple[list[Unit], Evidence]]) -> None:
        for group, evidence in measured:
            self._evidence[name_of(group)] = evidence
            if len(group) == 1:
                self._by_text[self.snapshot.spans[group[0]].text] = evidence
        self._judge()

    def at(self, line: int) -> tuple[Span, Finding] | None:
        """The result that starts on a line, counted from 0."""
        results = self.results if self.is_current else []
        return next((pair for pair in results if pair[0].start_line == line + 1), None)

    def _judge(self) -> None:
        if not (self.project and self.project.setup):
            return
        spans = self.snapshot.spans
        known = [
            (unit, evidence)
            for unit, span in spans.items()
            if (evidence := self._evidence.get(name_of([unit])) or self._by_text.get(span.text))
        ]
        pools = groupings(spans)
        fresh = [self._evidence.get(name_of(group)) for pool in pools for group in pool.groups]
        self._pooled = list(filter(None, fresh)) if all(fresh) else self._pooled
        tested = [(pool, self._pooled) for pool in pools if self._pooled]
        unfinished = len(spans) - len(known) + len(pools) - len(tested)
        rate = self.project.setup.settings.false_alarm_rate
        judged, pooled = judge(known, tested, lambda _: rate, unfinished)
        self.results = [(spans[one.unit], one.finding()) for one in judged]
        self.results.sort(key=lambda result: result[0].start_line)
        self.pools = [pool for pool in pooled if pool.verdict.is_flag and not pool.is_explained]
