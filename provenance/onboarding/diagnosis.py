"""Whether a sample of the assistant's output carries the mark, and if not, why."""

import math
from collections.abc import Callable
from contextlib import suppress
from statistics import NormalDist
from typing import NamedTuple

from provenance.analysis.setup import Setup
from provenance.analysis.watermark import Watermark
from provenance.errors import ProvenanceError
from provenance.evidence import Analyser, Evidence, Excerpt, explain
from provenance.jobs.progress import Stage
from provenance.onboarding.alternatives import Alternative, alternatives
from provenance.scoring.passage import tokenise
from provenance.scoring.plain import plain_test

LEVEL = 0.001
"""A sample's p-value, with every search paid for, must be at most this."""
_CHARACTERS_SEARCHED = 12_000
_FINALISTS = 4
_NEARLY_AS_GOOD = 0.7


class Match(NamedTuple):
    alternative: Alternative
    p_value: float


class Examiner:
    """A sample is one text, so that a keyed value that recurs in it counts once."""

    def __init__(self, setup: Setup, analyser: Callable[[Setup], Analyser], stage: Stage) -> None:
        self._setup = setup
        self._analyser = analyser
        self._stage = stage

    def evidence(self, text: str, setup: Setup | None = None) -> Evidence:
        return explain(self._analyser(setup or self._setup), Excerpt("\n", text))

    def tokens_needed(self, evidence: Evidence) -> int:
        """For an even chance of a flag, given that z grows with the root of the length."""
        rate = min(self._setup.settings.false_alarm_rate, 0.1)
        ratio = NormalDist().inv_cdf(rate) / NormalDist().inv_cdf(evidence.p_value)
        return max(20, round(math.ceil(evidence.tokens * ratio**2), -1))

    def search(self, text: str, watermark: Watermark, key: str) -> Match | None:
        """Every alternative gets the tokenizer's test, and the best few get the model's too."""
        text = text[:_CHARACTERS_SEARCHED]
        [passage] = tokenise([Excerpt("\n", text)], watermark.tokenizer)
        candidates = alternatives(watermark, key)
        p_values: dict[Alternative, float] = {}
        with self._stage("Trying other settings", len(candidates)) as advance:
            for candidate in candidates if passage.tokens else ():
                with suppress(ProvenanceError):  # No such generator could have run.
                    schemes = Watermark(*candidate, self._setup.folders).schemes
                    best = min(plain_test(scheme, passage).p_value for scheme in schemes)
                    p_values[candidate] = best * len(schemes)
                advance(1)
        tests = 2 * len(candidates)
        if watermark.scorer_files and min(p_values.values(), default=0) * tests > LEVEL:
            for candidate in sorted(p_values, key=p_values.__getitem__)[:_FINALISTS]:
                alone = self._setup.with_profiles([candidate.profile], [candidate.key])
                p_values[candidate] = min(p_values[candidate], self.evidence(text, alone).p_value)

        # Several presets can share keyed values, so prefer the one nearest to the profile.
        bar = min(LEVEL / tests, min(p_values.values(), default=1) ** _NEARLY_AS_GOOD)
        matches = [
            Match(one, p_value * tests) for one, p_value in p_values.items() if p_value <= bar
        ]

        def distance(match: Match) -> tuple[bool, int, float]:
            changes = match.alternative.changes_from(watermark.profile)
            return "generator" in changes, len(changes), match.p_value

        return min(matches, key=distance, default=None)
