"""Subjects in, evidence out."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from provenance.analysis.addresses import address, setup_digest
from provenance.analysis.reader import Reader
from provenance.analysis.scorers import Scorer, Scorers
from provenance.analysis.setup import Setup
from provenance.analysis.watermark import Watermark, watermarks_of
from provenance.cache import Cache
from provenance.config.folders import cache_folder
from provenance.evidence import (
    PATIENT,
    Caller,
    Evidence,
    Excerpt,
    Explanation,
    Subject,
    subject_name,
)
from provenance.models.files import ModelFiles


class Analyser:
    """A `Measurer`. It loads a model only for an excerpt that the cache cannot answer."""

    def __init__(self, setup: Setup, scorers: Scorers | None = None) -> None:
        self._setup = setup
        self._watermarks = watermarks_of(setup)
        self._cache = Cache(cache_folder() if setup.use_cache else None)
        self._digest = setup_digest(self._watermarks, setup.device, setup.settings.dtype)
        self._scorers = scorers or Scorers()
        self._factors = {it.name: it.calibration or 1 for it in setup.settings.profiles}

    def measure(
        self, subjects: Sequence[Subject], caller: Caller = PATIENT, screen: bool = False
    ) -> Iterator[tuple[int, Evidence]]:
        digest = functools.cache(lambda excerpt: excerpt.digest)
        copies: defaultdict[bytes, list[int]] = defaultdict(list)
        for index, subject in enumerate(subjects):
            copies[self._address(subject_name(list(map(digest, subject))), screen)].append(index)
        for known, row in self._cache.get(list(copies)).items():
            yield from ((index, self._calibrated(Evidence(*row))) for index in copies.pop(known))
        addresses = list(copies)
        new = [subjects[copies[at][0]] for at in addresses]
        for results in self._work_out(new, caller, screen) if new else ():
            self._cache.put({addresses[number]: evidence for number, evidence in results.items()})
            for number, evidence in results.items():
                yield from ((at, self._calibrated(evidence)) for at in copies[addresses[number]])

    def recall(
        self, names: Sequence[str], caller: Caller = PATIENT, screen: bool = False
    ) -> list[Evidence | None]:
        addresses = [self._address(name, screen) for name in names]
        rows = self._cache.get(addresses)
        return [self._calibrated(Evidence(*rows[at])) if at in rows else None for at in addresses]

    def explain(self, excerpt: Excerpt, caller: Caller = PATIENT) -> Explanation:
        [(_, (evidence, tokens))] = self._read([[excerpt]], caller)
        return self._calibrated(evidence), tokens

    def warm_up(self, caller: Caller = PATIENT) -> None:
        for watermark in self._watermarks:
            if watermark.scorer_files:
                self._scorer(watermark.scorer_files, caller)

    def _work_out(
        self, subjects: list[Subject], caller: Caller, screen: bool
    ) -> Iterator[dict[int, Evidence]]:
        if not screen:
            yield from ({index: evidence} for index, (evidence, _) in self._read(subjects, caller))
            return
        caller.checkpoint()
        rate = self._setup.settings.false_alarm_rate
        by_subject = zip(*(reader.screen(subjects, rate) for reader in self._readers), strict=True)
        yield {
            index: min((it for own in found for it in own), key=lambda it: (it.screened, _rank(it)))
            for index, found in enumerate(by_subject)
        }

    def _read(self, subjects: list[Subject], caller: Caller) -> Iterator[tuple[int, Explanation]]:
        """Each subject's result under its best watermark, as soon as all have been tried."""
        tried: defaultdict[int, list[Explanation]] = defaultdict(list)
        for reader in self._readers:
            for index, results in reader.read(subjects, caller):
                tried[index] += results
                if reader is self._readers[-1]:
                    yield index, min(tried.pop(index), key=lambda result: _rank(result[0]))

    @functools.cached_property
    def _readers(self) -> list[Reader]:
        groups: defaultdict[object, list[Watermark]] = defaultdict(list)
        for watermark in self._watermarks:
            groups[len(self._watermarks) > 1 and watermark.model_pass].append(watermark)
        return [
            Reader(
                group,
                len(self._watermarks),
                functools.partial(self._scorer, files) if files else None,
                self._cache,
                self._digest + bytes([number]),
            )
            for number, group in enumerate(groups.values())
            for files in [group[0].scorer_files]
        ]

    def _address(self, name: str, screen: bool) -> bytes:
        rate = self._setup.settings.false_alarm_rate
        return address(self._digest, f"{name} screened at {rate}" if screen else name)

    def _calibrated(self, evidence: Evidence) -> Evidence:
        factor = self._factors[evidence.watermark]
        return (
            evidence._replace(p_value=min(1.0, evidence.p_value * factor))
            if factor > 1
            else evidence
        )

    def _scorer(self, files: ModelFiles, caller: Caller) -> Scorer:
        return self._scorers.get(files, self._setup.device, self._setup.settings.dtype, caller)


def _rank(evidence: Evidence) -> tuple[float, float]:
    return evidence.p_value, evidence.least_p
