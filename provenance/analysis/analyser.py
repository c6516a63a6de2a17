"""Excerpts in, evidence out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from provenance.analysis.addresses import address, setup_digest
from provenance.analysis.scorers import Scorers
from provenance.analysis.setup import Setup
from provenance.analysis.watermark import Watermark
from provenance.cache import Cache
from provenance.config.folders import cache_folder
from provenance.evidence import PATIENT, Caller, Evidence, Excerpt, Explanation, TokenEvidence
from provenance.models.files import ModelFiles
from provenance.schemes.scheme import Scheme
from provenance.scoring.passage import Passage, tokenize, with_context
from provenance.scoring.tally import Outcome, Tally, new_tally, plain_outcome

if TYPE_CHECKING:
    from provenance.models.scorer import Scorer

FEWEST_TOKENS = 16
_UNTESTED = Outcome(1.0, 0.0, 1.0, np.zeros(0, dtype=np.float32))


class Analyser:
    """A `Measurer`. It loads a model only for an excerpt that the cache cannot answer."""

    def __init__(self, setup: Setup, scorers: Scorers | None = None) -> None:
        self._watermarks = [
            Watermark(profile, key, setup.folders)
            for profile, key in zip(setup.settings.profiles, setup.keys, strict=True)
        ]
        self._context_tokens = max(watermark.context_tokens for watermark in self._watermarks)
        self._cache = Cache(cache_folder() if setup.use_cache else None)
        self._device, self._dtype = setup.device, setup.settings.dtype
        self._digest = setup_digest(self._watermarks, self._device, self._dtype)
        self._scorers = scorers or Scorers()

    def measure(
        self, excerpts: Sequence[Excerpt], caller: Caller = PATIENT
    ) -> Iterator[tuple[int, Evidence]]:
        copies: defaultdict[bytes, list[int]] = defaultdict(list)
        for index, excerpt in enumerate(excerpts):
            copies[address(self._digest, with_context(excerpt, self._context_tokens))].append(index)
        for known, row in self._cache.get(list(copies)).items():
            yield from ((index, Evidence(*row)) for index in copies.pop(known))
        new = list(copies)
        for number, (evidence, _) in self._score([excerpts[copies[at][0]] for at in new], caller):
            self._cache.put({new[number]: evidence})
            yield from ((index, evidence) for index in copies[new[number]])

    def explain(self, excerpt: Excerpt, caller: Caller = PATIENT) -> Explanation:
        [(_, explanation)] = self._score([excerpt], caller)
        return explanation

    def warm_up(self, caller: Caller = PATIENT) -> None:
        for watermark in self._watermarks:
            if watermark.scorer_files:
                self._scorer(watermark.scorer_files, caller)

    def _score(self, excerpts: list[Excerpt], caller: Caller) -> Iterator[tuple[int, Explanation]]:
        """Each excerpt's result under its best watermark, as soon as all have been tried."""
        tried: defaultdict[int, list[Explanation]] = defaultdict(list)
        for group in self._sharing_a_pass if excerpts else ():
            passages = [
                tokenize(excerpt, group[0].tokenizer, self._context_tokens) for excerpt in excerpts
            ]
            tests = [(mark, scheme) for mark in group for scheme in mark.schemes]
            schemes = [scheme for _, scheme in tests]
            for index, outcomes in self._outcomes(group[0].scorer_files, schemes, passages, caller):
                for (watermark, _), outcome in zip(tests, outcomes, strict=True):
                    tried[index].append(self._paid_for(watermark, passages[index], outcome))
                if group is self._sharing_a_pass[-1]:
                    yield index, min(tried.pop(index), key=lambda r: (r[0].p_value, r[0].least_p))

    @cached_property
    def _sharing_a_pass(self) -> list[list[Watermark]]:
        if len(self._watermarks) == 1:
            return [self._watermarks]
        groups: defaultdict[object, list[Watermark]] = defaultdict(list)
        for watermark in self._watermarks:
            groups[watermark.model_pass].append(watermark)
        return list(groups.values())

    def _paid_for(self, watermark: Watermark, passage: Passage, outcome: Outcome) -> Explanation:
        """Each watermark gets an equal share of the false alarms, and splits it among streams."""
        tries = len(self._watermarks) * len(watermark.schemes)
        p_value, least_p = min(1.0, outcome.p_value * tries), min(1.0, outcome.least_p * tries)
        tokens, name = len(passage.tokens), watermark.profile.name
        by_token = list(map(TokenEvidence, passage.starts, outcome.evidence.tolist()))
        return Evidence(p_value, outcome.score, tokens, name, least_p), by_token

    def _outcomes(
        self,
        files: ModelFiles | None,
        schemes: list[Scheme],
        passages: list[Passage],
        caller: Caller,
    ) -> Iterator[tuple[int, list[Outcome]]]:
        """For each passage, an outcome for each scheme."""
        for_model = []
        for index, passage in enumerate(passages):
            if len(passage.tokens) < FEWEST_TOKENS:
                yield index, [_UNTESTED] * len(schemes)
            elif files is None:
                caller.checkpoint()
                yield index, [plain_outcome(scheme, passage) for scheme in schemes]
            else:
                for_model.append(index)
        if not for_model or files is None:
            return

        tallies: dict[int, list[Tally]] = {}
        unscored = {index: len(passages[index].tokens) for index in for_model}
        chosen = [passages[index] for index in for_model]
        for window, candidates in self._scorer(files, caller).predict(chosen, caller.checkpoint):
            index = for_model[window.passage]
            if index not in tallies:
                tallies[index] = [new_tally(scheme, passages[index]) for scheme in schemes]
            for tally in tallies[index]:
                tally.add(window.offset, candidates)
            unscored[index] -= window.scored
            if not unscored[index]:
                yield index, [tally.outcome() for tally in tallies.pop(index)]

    def _scorer(self, files: ModelFiles, caller: Caller) -> "Scorer":
        return self._scorers.get(files, self._device, self._dtype, caller)
