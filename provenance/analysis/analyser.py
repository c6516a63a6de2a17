"""Subjects in, evidence out: from the cache, or else from each watermark's pipeline."""

import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import tokenizers

from provenance.analysis.cached_scorer import CachedScorer
from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.pipeline import Pipeline
from provenance.analysis.sections import joined, sections_of
from provenance.analysis.setup import Setup
from provenance.analysis.watermark import Watermark, watermarks_of
from provenance.cache import Cache, address
from provenance.config.digests import slow_digest
from provenance.config.folders import cache_folder
from provenance.evidence import (
    DEFAULT_REQUEST,
    Evidence,
    Mode,
    RequestContext,
    Subject,
    subject_name,
)
from provenance.identity import code_digest
from provenance.models.files import ModelFiles, Runtime
from provenance.scoring.interfaces import Conditions, Scorer

_CODE_BEHIND_EVIDENCE = ("analysis", "schemes", "scoring", "evidence.py", "flow.py")
_APPLIED_LATER = dict.fromkeys(("calibration", "calibrated_for", "key_check"))

Scorers = Callable[[ModelFiles, Runtime], Scorer]


class LocalAnalyser:
    """An `Analyser` in this process."""

    def __init__(self, setup: Setup, scorers: Scorers | None = None) -> None:
        setup, self.has_scorer = setup.on_server(), setup.has_scorer
        self._settings, self._watermarks = setup.settings, watermarks_of(setup)
        self._cache = Cache(cache_folder() if setup.use_cache else None)
        runtime = Runtime(setup.device, setup.settings.dtype, setup.use_cache)
        scorers = _remote_scorers(setup) or scorers or LocalScorers()
        needed = (it.scorer_files for it in self._watermarks)
        self._scorers = {
            files: CachedScorer(scorers(files, runtime), self._cache) for files in needed if files
        }

    def analyse(
        self,
        subjects: Sequence[Subject],
        mode: Mode = Mode.FULL,
        request: RequestContext = DEFAULT_REQUEST,
    ) -> Iterator[tuple[int, Evidence]]:
        digest = functools.cache(lambda excerpt: excerpt.digest)
        copies: defaultdict[str, list[int]] = defaultdict(list)
        for index, subject in enumerate(subjects):
            copies[subject_name(list(map(digest, subject)))].append(index)
        for name, known in zip(list(copies), self.recall(list(copies), mode), strict=True):
            yield from ((index, known) for index in copies.pop(name)) if known else ()

        names = list(copies)
        new = [subjects[copies[name][0]] for name in names]
        for results in self._work_out(new, mode, request) if new else ():
            self._remember({names[number]: found for number, found in results.items()}, mode)
            for number, found in results.items():
                yield from zip(copies[names[number]], itertools.repeat(self._best(found)))

    def recall(
        self, names: Sequence[str], mode: Mode, request: RequestContext = DEFAULT_REQUEST
    ) -> list[Evidence | None]:
        addresses = [self._address(name, mode) for name in names]
        rows = self._cache.get(addresses)
        return [self._best(rows[at]) if at in rows else None for at in addresses]

    def warm_up(self, request: RequestContext = DEFAULT_REQUEST) -> None:
        for scorer in self._scorers.values():
            list(scorer.predict([], 1, request))

    def _work_out(
        self, subjects: list[Subject], mode: Mode, request: RequestContext
    ) -> Iterator[dict[int, list[Evidence]]]:
        """Each subject's evidence under each watermark, as soon as all have been tried."""
        cut = list(map(sections_of, subjects))
        owners = [(index, number) for index, own in enumerate(cut) for number in range(len(own))]
        flat = [section.subject for own in cut for section in own]
        waiting = [len(own) * len(self._pipelines) for own in cut]
        tried: defaultdict[int, dict[tuple[str, int], Evidence]] = defaultdict(dict)
        for results in (it for one in self._pipelines for it in one.run(flat, mode, request)):
            done = {}
            for place, found in results.items():
                index, number = owners[place]
                for evidence in sorted(found, key=lambda it: it.rank):
                    tried[index].setdefault((evidence.watermark, number), evidence)
                waiting[index] -= 1
                if not waiting[index]:
                    own, sections = tried.pop(index), cut[index]
                    done[index] = [
                        joined(sections, [own[it.name, n] for n in range(len(sections))])
                        for it in self._settings.profiles
                    ]
            if done:
                yield done

    @functools.cached_property
    def _pipelines(self) -> list[Pipeline]:
        groups: defaultdict[object, list[Watermark]] = defaultdict(list)
        for watermark in self._watermarks:
            groups[len(self._watermarks) > 1 and watermark.model_pass].append(watermark)
        rate, tries = self._settings.false_alarm_rate, len(self._watermarks)
        is_exact = self._settings.dtype == "float32"
        pipelines = []
        for group in groups.values():
            scorer = self._scorers[files] if (files := group[0].scorer_files) else None
            pipelines.append(
                Pipeline(group, scorer, Conditions(rate, tries, bool(scorer), is_exact))
            )
        return pipelines

    def _best(self, by_watermark: Iterable[Sequence[Any]]) -> Evidence:
        """Chosen after calibration, which can change their order."""
        pairs = zip(by_watermark, self._settings.profiles, strict=True)
        calibrated = (Evidence(*row).bonferroni(profile.calibration or 1) for row, profile in pairs)
        return min(calibrated, key=lambda evidence: evidence.rank)

    def _remember(self, results: dict[str, list[Evidence]], mode: Mode) -> None:
        if mode == Mode.BY_TOKEN:  # It gives keyed values away.
            return
        stored = {self._address(name, mode): found for name, found in results.items()}
        if mode == Mode.SCREEN_FIRST:
            passed = (name for name in results if not any(it.dismissed for it in results[name]))
            stored |= {self._address(name, Mode.FULL): results[name] for name in passed}
        self._cache.put(stored)

    def _address(self, name: str, mode: Mode) -> bytes:
        rate = None if mode == Mode.FULL else self._settings.false_alarm_rate
        return address(f"{name} {mode} {rate}", self.digest)

    @functools.cached_property
    def digest(self) -> bytes:
        """Of everything but the text that affects evidence."""
        profiles = [dataclasses.asdict(it.profile) | _APPLIED_LATER for it in self._watermarks]
        models = [it.files.identity(weights=False) for it in self._watermarks]
        scorers = [scorer.identity for scorer in self._scorers.values()]
        code = code_digest(*_CODE_BEHIND_EVIDENCE), np.__version__, tokenizers.__version__
        public = [code, profiles, models, scorers, self._settings.dtype]
        return slow_digest(public, [watermark.key for watermark in self._watermarks])


def _remote_scorers(setup: Setup) -> Scorers | None:
    if not ((endpoint := setup.endpoint) and (served := setup.served)):
        return None
    from provenance.remote.scorer import RemoteScorer

    return lambda files, _: RemoteScorer(endpoint, served, files)
