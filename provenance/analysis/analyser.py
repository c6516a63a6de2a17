"""Subjects in, evidence out."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from provenance.analysis.addresses import setup_digest
from provenance.analysis.parts import Part, joined, parts_of
from provenance.analysis.predictions import Predictor
from provenance.analysis.reader import Reader, Result
from provenance.analysis.scorers import Scorer, Scorers
from provenance.analysis.setup import Setup
from provenance.analysis.watermark import Watermark, watermarks_of
from provenance.cache import Cache, address
from provenance.config.folders import cache_folder
from provenance.evidence import (
    DEFAULT_REQUEST,
    Evidence,
    Excerpt,
    Explanation,
    RequestContext,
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
        self._scorers = scorers or Scorers()
        self._factors = {it.name: it.calibration or 1 for it in setup.settings.profiles}

    def measure(
        self,
        subjects: Sequence[Subject],
        request: RequestContext = DEFAULT_REQUEST,
        screen: bool = False,
    ) -> Iterator[tuple[int, Evidence]]:
        digest = functools.cache(lambda excerpt: excerpt.digest)
        copies: defaultdict[bytes, list[int]] = defaultdict(list)
        for index, subject in enumerate(subjects):
            copies[self._address(subject_name(list(map(digest, subject))), screen)].append(index)
        for known, rows in self._cache.get(list(copies)).items():
            yield from ((index, self._best(rows)) for index in copies.pop(known))
        addresses = list(copies)
        new = [subjects[copies[at][0]] for at in addresses]
        for results in self._work_out(new, request, screen) if new else ():
            found = {addresses[at]: [it.evidence for it in own] for at, own in results.items()}
            self._cache.put(found)
            yield from ((index, self._best(found[at])) for at in found for index in copies[at])

    def recall(
        self, names: Sequence[str], request: RequestContext = DEFAULT_REQUEST, screen: bool = False
    ) -> list[Evidence | None]:
        addresses = [self._address(name, screen) for name in names]
        rows = self._cache.get(addresses)
        return [self._best(rows[at]) if at in rows else None for at in addresses]

    def explain(self, excerpt: Excerpt, request: RequestContext = DEFAULT_REQUEST) -> Explanation:
        [results] = self._work_out([[excerpt]], request, screen=False, by_token=True)
        best = self._best([it.evidence for it in results[0]])
        [by_token] = (it.by_token for it in results[0] if it.evidence.watermark == best.watermark)
        return best, list(by_token)

    def warm_up(self, request: RequestContext = DEFAULT_REQUEST) -> None:
        for watermark in self._watermarks:
            if watermark.scorer_files:
                self._scorer(watermark.scorer_files, request)

    def _work_out(
        self, subjects: list[Subject], request: RequestContext, screen: bool, by_token: bool = False
    ) -> Iterator[dict[int, list[Result]]]:
        """Each subject's result under each watermark, as soon as all have been tried."""
        rate = self._setup.settings.false_alarm_rate
        context = 0 if screen else max(watermark.context_tokens for watermark in self._watermarks)
        cut = [parts_of(subject, context) for subject in subjects]
        parts = [(index, part) for index, own in enumerate(cut) for part in own]
        tested = [part.subject for _, part in parts]
        waiting = [len(own) * len(self._readers) for own in cut]
        tried: defaultdict[int, dict[str, list[tuple[Part, Result]]]] = defaultdict(dict)
        for reader in self._readers:
            batches = (
                reader.screen(tested, request, rate) if screen else reader.read(tested, request)
            )
            for batch in batches:
                for number, results in batch.items():
                    index, part = parts[number]
                    waiting[index] -= 1
                    for it in results if by_token else (Result(it.evidence) for it in results):
                        tried[index].setdefault(it.evidence.watermark, []).append((part, it))
                touched = dict.fromkeys(parts[number][0] for number in batch)
                if done := [index for index in touched if not waiting[index]]:
                    yield {at: list(map(joined, tried.pop(at).values())) for at in done}

    @functools.cached_property
    def _digest(self) -> bytes:
        device, dtype = self._setup.device, self._setup.settings.dtype
        return setup_digest(self._watermarks, device, dtype, self._scorers, self._cache)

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
        return address(f"{name} screened at {rate}" if screen else name, self._digest)

    def _best(self, by_watermark: Iterable[Sequence[Any]]) -> Evidence:
        """Chosen after calibration, which can change their order."""
        found = itertools.starmap(Evidence, by_watermark)
        calibrated = (it.bonferroni(self._factors[it.watermark]) for it in found)
        return min(calibrated, key=lambda evidence: evidence.rank)

    def _scorer(self, files: ModelFiles, request: RequestContext) -> Scorer:
        return self._scorers.get(files, self._setup.device, self._setup.settings.dtype, request)
