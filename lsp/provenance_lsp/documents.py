"""What is known about an open document."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from provenance.evidence import Evidence, Excerpt
from provenance.findings import Finding, Place, judge
from provenance.source.files import text_spans
from provenance.source.spans import Span
from provenance_lsp.projects import Project, Status


@dataclass(frozen=True)
class Snapshot:
    """One version of the text. Its lines are those of the protocol, not of `str.splitlines`."""

    version: int = -1
    lines: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)

    @classmethod
    def of(cls, version: int, text: str) -> "Snapshot":
        spans = [span for span in text_spans(text) if span.ignore_reason is None]
        return cls(version, re.split(r"\r\n|\r|\n", text), spans)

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
    project: Project | None = None
    status: Status | None = None
    """Why it has no results, if so."""
    snapshot: Snapshot = field(default_factory=Snapshot)
    results: list[tuple[Span, Finding]] = field(default_factory=list)
    heat_map_line: int | None = None
    task: asyncio.Task[None] | None = None
    _evidence: dict[Excerpt, Evidence] = field(default_factory=dict)
    _by_text: dict[str, Evidence] = field(default_factory=dict)
    """Stands in while only a function's context has changed, so that its flag does not blink."""

    @property
    def is_current(self) -> bool:
        return self.snapshot.version == self.version

    def use(self, project: Project) -> None:
        if project != self.project:
            self.project, self._evidence, self._by_text, self.results = project, {}, {}, []

    def take(self, snapshot: Snapshot) -> list[Span]:
        """Move on to a new version. Gives the spans still to score, the edited one first."""
        edited = snapshot.first_line_changed_from(self.snapshot)
        self.snapshot = snapshot
        spans = snapshot.spans
        self._by_text = {s.text: self._by_text[s.text] for s in spans if s.text in self._by_text}
        known = self._evidence
        self._evidence = {s.excerpt: known[s.excerpt] for s in spans if s.excerpt in known}
        self._judge()

        def urgency(span: Span) -> tuple[bool, bool, int]:
            is_edited = any(edited in lines for lines in span.lines)
            return not is_edited, span.text in self._by_text, abs(span.start_line - edited)

        return sorted((span for span in spans if span.excerpt not in known), key=urgency)

    def learn(self, measured: Iterable[tuple[Excerpt, Evidence]]) -> None:
        for excerpt, evidence in measured:
            self._evidence[excerpt] = self._by_text[excerpt.text] = evidence
        self._judge()

    def at(self, line: int) -> tuple[Span, Finding] | None:
        """The result that starts on a line, counted from 0."""
        results = self.results if self.is_current else []
        return next((pair for pair in results if pair[0].start_line == line + 1), None)

    def _judge(self) -> None:
        if not (self.project and self.project.setup):
            return
        spans = {span.start_line: span for span in self.snapshot.spans}
        tests = [
            [Finding(Place.of(self.uri, span), evidence)]
            for span in spans.values()
            if (evidence := self._evidence.get(span.excerpt) or self._by_text.get(span.text))
        ]
        rate = self.project.setup.settings.false_alarm_rate
        findings = judge(tests, rate, unfinished=len(spans) - len(tests))
        self.results = [(spans[found.place.start_line], found) for found in findings]
