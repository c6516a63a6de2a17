"""Subjects in, evidence out."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from provenance.analysis.addresses import address, setup_digest
from provenance.analysis.predictions import Predictor
from provenance.analysis.reader import Reader, Result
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
            self._cache.put({addresses[number]: it.evidence for number, it in results.items()})
            for number, (evidence, _) in results.items():
                yield from ((at, self._calibrated(evidence)) for at in copies[addresses[number]])

    def recall(
        self, names: Sequence[str], caller: Caller = PATIENT, screen: bool = False
    ) -> list[Evidence | None]:
        addresses = [self._address(name, screen) for name in names]
        rows = self._cache.get(addresses)
        return [self._calibrated(Evidence(*rows[at])) if at in rows else None for at in addresses]

    def explain(self, excerpt: Excerpt, caller: Caller = PATIENT) -> Explanation:
        [results] = self._work_out([[excerpt]], caller, screen=False)
        return self._calibrated(results[0].evidence), list(results[0].by_token)

    def warm_up(self, caller: Caller = PATIENT) -> None:
        for watermark in self._watermarks:
            if watermark.scorer_files:
                self._scorer(watermark.scorer_files, caller)

    def _work_out(
        self, subjects: list[Subject], caller: Caller, screen: bool
    ) -> Iterator[dict[int, Result]]:
        """Each subject's result under its best watermark, as soon as all have been tried."""
        rate = self._setup.settings.false_alarm_rate
        tried: defaultdict[int, list[Result]] = defaultdict(list)
        for reader in self._readers:
            batches = (
                reader.screen(subjects, caller, rate) if screen else reader.read(subjects, caller)
            )
            for batch in filter(None, batches):
                for index, results in batch.items():
                    tried[index] += results
                if reader is self._readers[-1]:
                    yield {index: min(tried.pop(index), key=_rank) for index in batch}

    @functools.cached_property
    def _readers(self) -> list[Reader]:
        groups: defaultdict[object, list[Watermark]] = defaultdict(list)
        for watermark in self._watermarks:
            groups[len(self._watermarks) > 1 and watermark.model_pass].append(watermark)
        return [self._reader(number, group) for number, group in enumerate(groups.values())]

    def _reader(self, number: int, group: list[Watermark]) -> Reader:
        predictor = None
        if files := group[0].scorer_files:
            predictor = Predictor(
                functools.partial(self._scorer, files),
                [scheme for watermark in group for scheme in watermark.schemes],
                self._cache,
                self._digest + bytes([number]),
                is_exact=self._setup.settings.dtype == "float32",
            )
        return Reader(group, len(self._watermarks), predictor, self._scorers.workers)

    def _address(self, name: str, screen: bool) -> bytes:
        rate = self._setup.settings.false_alarm_rate
        return address(self._digest, f"{name} screened at {rate}" if screen else name)

    def _calibrated(self, evidence: Evidence) -> Evidence:
        return evidence.paid_for(self._factors[evidence.watermark])

    def _scorer(self, files: ModelFiles, caller: Caller) -> Scorer:
        return self._scorers.get(files, self._setup.device, self._setup.settings.dtype, caller)


def _rank(result: Result) -> tuple[bool, float, float]:
    return result.evidence.screened, result.evidence.p_value, result.evidence.least_p
