"""Testing subjects under the watermarks that share a tokenizer and a scorer."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from provenance.analysis.predictions import Prediction, Predictor
from provenance.analysis.scorers import Scorer
from provenance.analysis.watermark import Watermark
from provenance.cache import Cache
from provenance.evidence import Caller, Evidence, Explanation, Subject, TokenEvidence
from provenance.scoring.passage import FEWEST_TOKENS, Passage, spelled_passages, with_context
from provenance.scoring.screen import glances, normal_tail
from provenance.scoring.tally import Member, tally
from provenance.scoring.vocabulary import Vocabulary

_LEVEL_SHARE_FOR_POOLS = 0.75
_LEVEL_WITHOUT_SCORER = 0.02
_LEAST_LEVEL_IN_RATES = 20
"""So that the screen's own rough p-value is never one that would be flagged."""


class Reader:
    def __init__(
        self,
        watermarks: list[Watermark],
        all_watermarks: int,
        scorer: Callable[[Caller], Scorer] | None,
        cache: Cache,
        secret: bytes,
    ) -> None:
        # Each watermark gets an equal share of the false alarms, and splits it among streams.
        self._tests = [
            (watermark.profile.name, scheme, all_watermarks * len(watermark.schemes))
            for watermark in watermarks
            for scheme in watermark.schemes
        ]
        self._vocabulary = Vocabulary(watermarks[0].tokenizer)
        self._context_tokens = max(watermark.context_tokens for watermark in watermarks)
        schemes = [scheme for _, scheme, _ in self._tests]
        self._predictor = scorer and Predictor(scorer, schemes, cache, secret)

    def screen(self, subjects: Sequence[Subject], rate: float) -> list[list[Evidence]]:
        """For each subject, evidence under each scheme. What is `screened` needs no more."""
        spelled, members = self._spell(subjects)
        results = [[] if chosen else [self._untested(spelled, first)] for first, chosen in members]
        tested = [index for index, (_, chosen) in enumerate(members) if chosen]
        groups = [members[index][1] for index in tested]
        for name, scheme, tries in self._tests if tested else ():
            found = glances(scheme, spelled, groups, self._vocabulary)
            for index, group, glance in zip(tested, groups, found, strict=True):
                level = scheme.screen_level * (1 if len(group) == 1 else _LEVEL_SHARE_FOR_POOLS)
                level = level / tries**0.5 if self._predictor else _LEVEL_WITHOUT_SCORER
                p_value = min(1.0, max(normal_tail(glance.z_score), 1e-300) * tries)
                least_p = min(1.0, scheme.least_p(glance.distinct_values) * tries)
                tokens = sum(spelled[member][0].tested for member in group)
                is_dismissed = glance.promise > max(level, _LEAST_LEVEL_IN_RATES * rate)
                evidence = Evidence(p_value, glance.z_score, tokens, name, least_p)
                results[index].append(evidence._replace(screened=is_dismissed))
        return results

    def read(
        self, subjects: Sequence[Subject], caller: Caller
    ) -> Iterator[tuple[int, list[Explanation]]]:
        """For each subject, as soon as it is ready, the result under each scheme."""
        spelled, members = self._spell(subjects)
        waiting: defaultdict[int, list[int]] = defaultdict(list)
        missing = [len(chosen) for _, chosen in members]
        for index, (first, chosen) in enumerate(members):
            if not chosen:
                yield index, [(self._untested(spelled, first)._replace(screened=False), [])]
            for member in chosen:
                waiting[member].append(index)

        known: dict[int, Prediction | None] = {}
        for member, prediction in self._predictions(spelled, list(waiting), caller):
            known[member] = prediction
            for index in waiting[member]:
                missing[index] -= 1
                if not missing[index]:
                    caller.checkpoint()
                    parts = [(spelled[each], known[each]) for each in members[index][1]]
                    yield index, list(self._tally(parts))

    def _spell(
        self, subjects: Sequence[Subject]
    ) -> tuple[list[list[Passage]], list[tuple[int, list[int]]]]:
        """Each distinct excerpt's spellings; and each subject's first and long-enough ones."""
        excerpts = list(dict.fromkeys(excerpt for subject in subjects for excerpt in subject))
        spelled = spelled_passages(excerpts, self._vocabulary.tokenizer)
        places = {excerpt: place for place, excerpt in enumerate(excerpts)}
        members = (list(dict.fromkeys(places[each] for each in subject)) for subject in subjects)
        return spelled, [
            (own[0], [place for place in own if spelled[place][0].tested >= FEWEST_TOKENS])
            for own in members
        ]

    def _untested(self, spelled: list[list[Passage]], first: int) -> Evidence:
        return Evidence(1.0, 0.0, spelled[first][0].tested, self._tests[0][0], 1.0, screened=True)

    def _predictions(
        self, spelled: list[list[Passage]], needed: list[int], caller: Caller
    ) -> Iterator[tuple[int, Prediction | None]]:
        if not self._predictor:
            yield from ((member, None) for member in needed)
            return
        tokenizer, tokens = self._vocabulary.tokenizer, self._context_tokens
        passages = [with_context(spelled[member][0], tokenizer, tokens) for member in needed]
        for index, prediction in self._predictor.predict(passages, caller):
            yield needed[index], prediction

    def _tally(self, parts: list[tuple[list[Passage], Prediction | None]]) -> Iterator[Explanation]:
        members = [Member(spellings, found and found.candidates) for spellings, found in parts]
        tokens = sum(spellings[0].tested for spellings, _ in parts)
        for number, (name, scheme, tries) in enumerate(self._tests):
            outcome = tally(scheme, members, self._vocabulary)
            scores = [found and found.paper_scores[number] for _, found in parts]
            score = outcome.score if None in scores else sum(filter(None, scores))
            p_value, least_p = (min(1.0, p * tries) for p in (outcome.p_value, outcome.least_p))
            where = outcome.first_line, outcome.last_line, outcome.spelling
            by_token = map(TokenEvidence, parts[0][0][0].starts, outcome.evidence.tolist())
            yield Evidence(p_value, score, tokens, name, least_p, *where), list(by_token)
