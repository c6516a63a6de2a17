"""Testing subjects under the watermarks that share a tokenizer and a scorer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from provenance.analysis.predictions import Prediction, Predictor
from provenance.analysis.spelling import Piece, pieces
from provenance.analysis.watermark import Watermark
from provenance.evidence import (
    LEAST_ROUGH_P_IN_RATES,
    Evidence,
    RequestContext,
    Subject,
    TokenEvidence,
)
from provenance.flow import chunks
from provenance.schemes.arrays import HOST
from provenance.schemes.scheme import Scheme
from provenance.scoring.readings import Member
from provenance.scoring.screen import glances, normal_tail
from provenance.scoring.tally import tally
from provenance.scoring.vocabulary import Vocabulary

_USUAL_TOKENS, _MOST_LENIENCY = 100, 1.2
"""A short text needs nearly every token to favour the key, which the screen cannot miss."""
_LEVEL_WITHOUT_SCORER = 0.02
_BYTES_FOR_A_WORKER, _BYTES_WITHOUT_SCORER = 2**17, 2**16
"""Tokenised at once. At worst each byte is a token, and takes a kilobyte until it is tested."""
_EXCERPTS_WITHOUT_SCORER = 128


class Result(NamedTuple):
    evidence: Evidence
    by_token: Iterable[TokenEvidence] = ()


Results = dict[int, list[Result]]
"""By a subject's index, the result under each scheme."""


class _Test(NamedTuple):
    watermark: str
    scheme: Scheme
    tries: int

    def evidence(
        self, p_value: float, score: float, tokens: int, min_attainable_p: float
    ) -> Evidence:
        min_attainable_p = min(1.0, min_attainable_p * self.tries)
        return Evidence(p_value, score, tokens, self.watermark, min_attainable_p).bonferroni(
            self.tries
        )


class Reader:
    def __init__(
        self,
        watermarks: list[Watermark],
        all_watermarks: int,
        predictor: Predictor | None,
        workers: int,
    ) -> None:
        # Each watermark gets an equal share of the false alarms, and splits it among streams.
        self._tests = [
            _Test(watermark.profile.name, scheme, all_watermarks * len(watermark.schemes))
            for watermark in watermarks
            for scheme in watermark.schemes
        ]
        self._vocabulary = Vocabulary(watermarks[0].tokenizer)
        self._predictor = predictor
        self._context = max(it.context_tokens for it in watermarks) if predictor else None
        self._bytes = _BYTES_FOR_A_WORKER * workers if predictor else _BYTES_WITHOUT_SCORER

    def screen(
        self, subjects: Sequence[Subject], request: RequestContext, rate: float
    ) -> Iterator[Results]:
        """What is `screened` needs no more."""
        for piece in pieces(subjects, self._vocabulary.tokenizer, _BYTES_WITHOUT_SCORER):
            request.checkpoint()
            by_test = (self._glances(test, piece, rate) for test in self._tests)
            rows = zip(piece.members, *by_test, strict=True) if piece.members else ()
            yield self._untested(piece, dismissed=True) | {index: found for index, *found in rows}

    def read(self, subjects: Sequence[Subject], request: RequestContext) -> Iterator[Results]:
        """Subjects come as soon as all their members have been through the scorer."""
        for piece in pieces(subjects, self._vocabulary.tokenizer, self._bytes, self._context):
            yield self._untested(piece, dismissed=False)
            waiting: defaultdict[int, list[int]] = defaultdict(list)
            for index, members in piece.members.items():
                for member in members:
                    waiting[member].append(index)
            known: dict[int, Prediction | None] = {}
            for predictions in self._predictions(piece, list(waiting), request):
                known |= predictions
                touched = dict.fromkeys(at for member in predictions for at in waiting[member])
                ready = [at for at in touched if all(it in known for it in piece.members[at])]
                groups = [piece.members[index] for index in ready]
                by_test = [self._tally(n, piece, groups, known) for n in range(len(self._tests))]
                results = {}
                for index, *found in zip(ready, *by_test, strict=True):
                    request.checkpoint()
                    results[index] = found
                yield results

    def _untested(self, piece: Piece, dismissed: bool) -> Results:
        names = dict.fromkeys(test.watermark for test in self._tests)
        return {
            index: [Result(Evidence(1.0, 0.0, tokens, it, 1.0, dismissed=dismissed)) for it in names]
            for index, tokens in piece.too_short.items()
        }

    def _glances(self, test: _Test, piece: Piece, rate: float) -> Iterator[Result]:
        scheme, groups = test.scheme, list(piece.members.values())
        found = glances(scheme, piece.spelled, groups, self._vocabulary)
        for group, glance in zip(groups, found, strict=True):
            tokens = sum(piece.spelled[member][0].tested for member in group)
            level = scheme.screen_level * min((tokens / _USUAL_TOKENS) ** 1.5, _MOST_LENIENCY)
            level = level / test.tries**0.5 if self._predictor else _LEVEL_WITHOUT_SCORER
            evidence = test.evidence(
                max(normal_tail(glance.z_score), 1e-300),
                glance.z_score,
                tokens,
                scheme.min_attainable_p(glance.distinct_values),
            )
            is_dismissed = glance.promise > max(level, LEAST_ROUGH_P_IN_RATES * rate)
            yield Result(evidence._replace(dismissed=is_dismissed))

    def _predictions(
        self, piece: Piece, needed: list[int], request: RequestContext
    ) -> Iterator[dict[int, Prediction | None]]:
        if not self._predictor:
            yield from map(dict.fromkeys, chunks(needed, lambda _: 1, _EXCERPTS_WITHOUT_SCORER))
            return
        for batch in self._predictor.predict([piece.for_scorer[at] for at in needed], request):
            yield {needed[index]: prediction for index, prediction in batch.items()}

    def _tally(
        self,
        number: int,
        piece: Piece,
        groups: list[list[int]],
        known: dict[int, Prediction | None],
    ) -> Iterator[Result]:
        test, device = self._tests[number], self._predictor.arrays if self._predictor else HOST
        parts = [[(piece.spelled[member], known[member]) for member in group] for group in groups]
        subjects = [[Member(ways, it and it.candidates) for ways, it in own] for own in parts]
        outcomes = tally(test.scheme, subjects, self._vocabulary, device)
        for own, outcome in zip(parts, outcomes, strict=True):
            scores = [found and found.paper_scores[number] for _, found in own]
            score = outcome.score if None in scores else sum(filter(None, scores))
            tokens = sum(ways[0].tested for ways, _ in own)
            evidence = test.evidence(
                outcome.p_value, score, tokens, outcome.min_attainable_p
            )._replace(
                first_line=outcome.first_line,
                last_line=outcome.last_line,
                spelling=outcome.spelling,
            )
            by_token = map(TokenEvidence, own[0][0][0].starts, map(float, outcome.evidence))
            yield Result(evidence, by_token)
