"""What is known about an open document."""

import asyncio
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from provenance.evidence import Evidence, Excerpt
from provenance.findings import Finding, Pool
from provenance.jobs.verdicts import Group, Plan, name_of
from provenance.source.files import text_spans
from provenance.source.spans import Span
from provenance.source.units import Unit, make_unit
from provenance_lsp.projects import Project, Status

Name = TypeVar("Name")


@dataclass(frozen=True)
class Snapshot:
    """One version of the text. Its lines are those of the protocol, not of `str.splitlines`."""

    version: int = -1
    lines: list[str] = field(default_factory=list)
    spans: dict[Unit, Span] = field(default_factory=dict)

    @classmethod
    def of(cls, version: int, text: str) -> "Snapshot":
        spans = (span for span in text_spans(text) if span.ignore_reason is None)
        return cls(version, re.split(r"\r\n|\r|\n", text), {make_unit("", it): it for it in spans})

    @cached_property
    def plan(self) -> Plan:
        return Plan(list(self.spans))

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
    _stand_ins: dict[object, Evidence] = field(default_factory=dict)
    """For a function whose context has changed, or a pool, so that its flag does not blink."""

    @property
    def is_current(self) -> bool:
        return self.snapshot.version == self.version

    @property
    def has_results(self) -> bool:
        return bool(self.results or self.pools)

    def use(self, project: Project) -> None:
        if project != self.project:
            self.project, self._evidence, self._stand_ins = project, {}, {}
            self.results, self.pools = [], []

    def take(self, snapshot: Snapshot) -> list[Group]:
        """Move on to a new version. Gives what is to be scored, the edited function first."""
        edited = snapshot.first_line_changed_from(self.snapshot)
        self.snapshot, groups = snapshot, snapshot.plan.groups()
        self._evidence = _only(self._evidence, map(name_of, groups))
        self._stand_ins = _only(self._stand_ins, map(self._role, groups))
        self._judge()

        def urgency(group: Group) -> tuple[bool, bool, bool, int]:
            span = snapshot.spans[group[0]]
            is_known, distance = self._role(group) in self._stand_ins, abs(span.start_line - edited)
            return len(group) > 1, edited not in span.lines, is_known, distance

        return sorted((it for it in groups if name_of(it) not in self._evidence), key=urgency)

    def subject(self, group: Group) -> list[Excerpt]:
        return [self.snapshot.spans[unit].excerpt for unit in group]

    def learn(self, measured: Iterable[tuple[Group, Evidence]]) -> None:
        for group, evidence in measured:
            self._evidence[name_of(group)] = self._stand_ins[self._role(group)] = evidence
        self._judge()

    def at(self, line: int) -> tuple[Span, Finding] | None:
        """The result that starts on a line, counted from 0."""
        results = self.results if self.is_current else []
        return next((pair for pair in results if pair[0].start_line == line + 1), None)

    def _role(self, group: Group) -> object:
        """What stays the same when the text around it is edited."""
        return (
            self.snapshot.spans[group[0]].text if len(group) == 1 else ("pool", group[0].place.name)
        )

    def _judge(self) -> None:
        if not (self.project and self.project.setup):
            return
        rate = self.project.setup.settings.false_alarm_rate
        findings, pools, *_ = self.snapshot.plan.judge(
            lambda it: self._evidence.get(name_of(it)) or self._stand_ins.get(self._role(it)),
            lambda _: rate,
        )
        self.results = [(self.snapshot.spans[found.unit], found) for found in findings]
        self.pools = [pool for pool in pools if pool.verdict.is_flag and not pool.is_explained]


def _only(known: dict[Name, Evidence], keys: Iterable[Name]) -> dict[Name, Evidence]:
    return {key: known[key] for key in keys if key in known}
