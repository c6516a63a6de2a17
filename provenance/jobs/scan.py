"""Examining a git history."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from provenance.findings import Finding, Origin, Past, Place, Report, Skipped, judge
from provenance.git.history import History, Version
from provenance.jobs.pipeline import Measurer, Stage, measure_all, no_progress, spooled


def scan(history: History, measurer: Measurer, rate: float, stage: Stage = no_progress) -> Report:
    lineages: defaultdict[int, list[Finding]] = defaultdict(list)
    with spooled(_walk(history, stage)) as replay:

        def versions() -> Iterator[Version]:
            return filter(history.is_in_paths, replay())

        tip = _Tip.of(history)
        all_evidence = measure_all(measurer, lambda: (item.span for item in versions()), stage)
        for version, evidence in zip(versions(), all_evidence, strict=True):
            place = Place.of(version.path, version.span)
            lineages[version.lineage].append(Finding(place, evidence, tip.past_of(version)))
    return Report(
        judge(lineages.values(), rate),
        rate,
        [Skipped(*item) for item in sorted(history.skipped.items())],
        commits=len(history.commits),
        shallow=bool(history.shallow_boundary),
    )


def _walk(history: History, stage: Stage) -> Iterator[Version]:
    with stage("Reading commits", len(history.commits)) as advance:
        for versions in history.walk():
            yield from versions
            advance(1)


@dataclass
class _Tip:
    by_lineage: dict[int | None, tuple[Place, bytes]] = field(default_factory=dict)
    by_text: dict[bytes, Place] = field(default_factory=dict)

    @classmethod
    def of(cls, history: History) -> "_Tip":
        tip = cls()
        for lineage, (path, span) in history.survivors():
            place = Place.of(path, span)
            tip.by_lineage.setdefault(lineage, (place, span.fingerprint))
            tip.by_text.setdefault(span.fingerprint, place)
        return tip

    def past_of(self, version: Version) -> Past:
        commit, fingerprint = version.commit, version.span.fingerprint
        origin = Origin(commit.id, commit.author, commit.email, commit.date) if commit else None
        copy = self.by_text.get(fingerprint), fingerprint
        place, now = self.by_lineage.get(version.lineage, copy)
        return Past(origin, version.is_edit, tip=place, edited_since=now != fingerprint)
