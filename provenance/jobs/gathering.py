"""Getting the evidence for many groups of units, each from the analyser of its own config."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

from provenance.config.settings import Settings
from provenance.evidence import CONTEXT_CHARACTERS, Evidence, Mode
from provenance.flow import chunks
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.job import Job
from provenance.jobs.progress import OutOfTimeError
from provenance.jobs.verdicts import EvidenceOf, Group, name_of
from provenance.source.units import Unit

_CHARACTERS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Gatherer:
    job: Job
    excerpts: ExcerptStore
    settings_of: Callable[[Unit], Settings]

    def gather(self, groups: Iterable[Group], mode: Mode, whole: bool = False) -> EvidenceOf:
        """It lacks only what the job had no time for. `whole` tests old lines as well as new."""
        named: defaultdict[Settings, dict[str, Group]] = defaultdict(dict)
        for group in groups:
            named[self.settings_of(group[0])][name_of(group, whole)] = group
        found: defaultdict[str, dict[str, Evidence]] = defaultdict(dict)
        with suppress(OutOfTimeError):
            for settings, own in named.items():
                self._fill(found[settings.file], settings, own, mode, whole)
        return lambda group: found[self.settings_of(group[0]).file].get(name_of(group, whole))

    def _fill(
        self,
        found: dict[str, Evidence],
        settings: Settings,
        named: dict[str, Group],
        mode: Mode,
        whole: bool,
    ) -> None:
        job, analyser = self.job, self.job.analyser(settings)
        recalled = zip(named, analyser.recall(list(named), mode, job.request), strict=True)
        found |= {name: evidence for name, evidence in recalled if evidence}
        sizes = {name: _size(group) for name, group in named.items() if name not in found}
        with job.stage("Scoring", sum(sizes.values())) as advance:
            for chunk in chunks(sizes, sizes.__getitem__, _CHARACTERS_AT_ONCE):
                own = {
                    it: self.excerpts.of(it) for it in {it for name in chunk for it in named[name]}
                }
                own = own if whole else {unit: unit.tested(it) for unit, it in own.items()}
                subjects = [[own[unit] for unit in named[name]] for name in chunk]
                for index, evidence in analyser.analyse(subjects, mode, job.request):
                    found[chunk[index]] = evidence
                    advance(sizes[chunk[index]])


def _size(group: Group) -> int:
    """With some of the text above each. A pool needs no pass of the model of its own."""
    characters = sum(unit.characters + CONTEXT_CHARACTERS // 12 for unit in group)
    return characters // (1 if len(group) == 1 else 4)
