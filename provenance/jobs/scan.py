"""Examining a git history."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from provenance.evidence import Measurer
from provenance.findings import Finding, Ignored, Origin, Past, Place, Report, Skipped, judge
from provenance.git.history import History, Version
from provenance.jobs.pipeline import Stage, measure_all, no_progress, spooled


def scan(history: History, measurer: Measurer, rate: float, stage: Stage = no_progress) -> Report:
    lineages: defaultdict[int, list[Finding]] = defaultdict(list)
    ignored: dict[int, Ignored] = {}
    with spooled(_walk(history, stage)) as replay:
        tip = _Tip.of(history)

        def versions() -> Iterator[Version]:
            for version in filter(history.is_in_paths, replay()):
                # The last word counts, since the comment usually comes after the function.
                survivor = tip.survivor(version)
                reason = survivor.ignore_reason if survivor else history.last_ignore_reason(version)
                if reason is None:
                    yield version
                else:
                    place = Place.of(version.path, version.span)
                    ignored.setdefault(version.lineage, Ignored(place, reason))

        evidence = measure_all(measurer, lambda: (item.span.excerpt for item in versions()), stage)
        for index, version in enumerate(versions()):
            place, past = Place.of(version.path, version.span), tip.past_of(version)
            lineages[version.lineage].append(Finding(place, evidence[index], past))
    return Report(
        judge(lineages.values(), rate),
        rate,
        [Skipped(*item) for item in sorted(history.skipped.items())],
        commits=len(history.commits),
        shallow=bool(history.shallow_boundary),
        ignored=list(ignored.values()),
    )


def _walk(history: History, stage: Stage) -> Iterator[Version]:
    with stage("Reading commits", len(history.commits)) as advance:
        for versions in history.walk():
            yield from versions
            advance(1)


class _Survivor(NamedTuple):
    place: Place
    fingerprint: bytes
    ignore_reason: str | None


@dataclass
class _Tip:
    by_lineage: dict[int | None, _Survivor] = field(default_factory=dict)
    by_text: dict[bytes, _Survivor] = field(default_factory=dict)

    @classmethod
    def of(cls, history: History) -> "_Tip":
        tip = cls()
        for lineage, (path, span) in history.survivors():
            survivor = _Survivor(Place.of(path, span), span.fingerprint, span.ignore_reason)
            tip.by_lineage.setdefault(lineage, survivor)
            tip.by_text.setdefault(span.fingerprint, survivor)
        return tip

    def survivor(self, version: Version) -> _Survivor | None:
        return self.by_lineage.get(version.lineage) or self.by_text.get(version.span.fingerprint)

    def past_of(self, version: Version) -> Past:
        commit, survivor = version.commit, self.survivor(version)
        origin = Origin(commit.id, commit.author, commit.email, commit.date) if commit else None
        if survivor is None:
            return Past(origin, version.is_edit)
        edited = survivor.fingerprint != version.span.fingerprint
        return Past(origin, version.is_edit, tip=survivor.place, edited_since=edited)
