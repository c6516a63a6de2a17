"""Getting evidence for many groups of units: from the cache, the screen or the full test."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from provenance.config.settings import Settings
from provenance.evidence import CONTEXT_CHARACTERS, Evidence, subject_name
from provenance.flow import chunks
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.progress import OutOfTimeError
from provenance.source.units import Unit

_CHARACTERS_AT_ONCE = 2**21

Group = Sequence[Unit]


def name_of(group: Group, whole: bool = False) -> str:
    return subject_name([unit.whole_digest if whole else unit.digest for unit in group])


@dataclass(frozen=True)
class Measuring:
    """Results are by the name of their group, and complete unless the request runs out of time."""

    job: Job
    texts: ExcerptStore
    settings: Settings

    def roughly(self, groups: Iterable[Group], whole: bool = False) -> dict[str, Evidence]:
        return self._all(groups, whole, screen=True)

    def in_full(self, groups: Iterable[Group], whole: bool = False) -> dict[str, Evidence]:
        return self._all(groups, whole, screen=False)

    def _all(self, groups: Iterable[Group], whole: bool, screen: bool) -> dict[str, Evidence]:
        job, named = self.job, {name_of(group, whole): group for group in groups}
        results: dict[str, Evidence] = {}
        with suppress(OutOfTimeError):
            measurer = job.measurer(self.settings)
            recalled = measurer.recall(list(named), job.request, screen) if named else []
            results |= {name: found for name, found in zip(named, recalled, strict=True) if found}
            sizes = {name: _size(group) for name, group in named.items() if name not in results}
            with job.stage("Screening" if screen else "Scoring", sum(sizes.values())) as advance:
                for chunk in chunks(sizes, sizes.__getitem__, _CHARACTERS_AT_ONCE * job.workers):
                    units = {unit for name in chunk for unit in named[name]}
                    texts = {unit: self.texts.of(unit)[whole] for unit in units}
                    subjects = [[texts[unit] for unit in named[name]] for name in chunk]
                    for index, evidence in measurer.measure(subjects, job.request, screen):
                        results[chunk[index]] = evidence
                        advance(sizes[chunk[index]])
        return results


def _size(group: Group) -> int:
    """With the text above each. A pool needs no pass of the model of its own."""
    characters = sum(unit.characters + CONTEXT_CHARACTERS // 8 for unit in group)
    return characters // (1 if len(group) == 1 else 4)
