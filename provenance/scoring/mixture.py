"""The test of marks that are keyed on tokens."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from provenance.evidence import Evidence
from provenance.flow import chunks
from provenance.schemes.arrays import HOST, Device, to_host
from provenance.schemes.scheme import ContextScheme, Prediction
from provenance.scoring.interfaces import ALONE, Conditions
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.rows import rows_of, standard_merits, telling
from provenance.scoring.screen import Terms, screen
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weighing import Weighing
from provenance.scoring.weights import first_uses, guessed_weights

_TOKENS_AT_ONCE = 1024
_FOR_EXACT_SCORE, _FOR_ROUNDED_SCORE = 512, 32
"""Candidates. Below float32, rounding moves the paper's score by more than further ones would."""
_PAPER_SCORES_KEPT = 2**16


class MixtureTest:
    def __init__(
        self, scheme: ContextScheme, vocabulary: Vocabulary, conditions: Conditions = ALONE
    ) -> None:
        self._scheme, self._vocabulary, self._conditions = scheme, vocabulary, conditions
        self._gives_paper_score = scheme.has_paper_score and conditions.has_scorer
        for_paper = _FOR_EXACT_SCORE if conditions.is_exact else _FOR_ROUNDED_SCORE
        self.candidates = for_paper if self._gives_paper_score else scheme.candidates
        self._known_scores: dict[str, float] = {}
        self._weighing = Weighing(scheme.repeat_weight, scheme.min_attainable_p)

    def screen(self, subjects: Sequence[Sequence[Passage]]) -> Iterator[Evidence]:
        scheme = self._scheme
        return screen(
            subjects, self._terms, scheme.screen_level, scheme.min_attainable_p, self._conditions
        )

    def _terms(self, passages: list[Passage]) -> Terms:
        scheme = self._scheme
        tokens, contexts, owners, _ = Positions.of(passages, scheme.width)
        groups = scheme.independence_groups(contexts, tokens)
        repeat_ids = scheme.repeat_ids(contexts, tokens, groups)
        weights = np.concatenate([it.weights for it in passages]) * first_uses(owners, repeat_ids)
        is_distinct = weights > 0
        weights *= guessed_weights(tokens, owners, self._vocabulary)
        used = telling(groups, weights)
        merits = standard_merits(scheme, contexts[used], tokens[used])
        return Terms(used, weights[used], merits, repeat_ids[0], is_distinct)

    def run(
        self, subjects: Sequence[Sequence[Passage]], arrays: Device = HOST, by_token: bool = False
    ) -> Iterator[Evidence]:
        size, count = _TOKENS_AT_ONCE * arrays.breadth, self._scheme.candidates
        for some in chunks(subjects, lambda subject: sum(len(it.tokens) for it in subject), size):
            scores = self._paper_scores(some, arrays) if self._gives_paper_score else None
            some = [[it.with_top(count) for it in subject] for subject in some]
            found = zip(some, rows_of(self._scheme, some, self._vocabulary, arrays), strict=True)
            for number, (subject, rows) in enumerate(found):
                evidence = self._weighing.evidence(subject, rows, by_token)
                yield evidence._replace(score=scores[number]) if scores else evidence

    def _paper_scores(self, subjects: list[Sequence[Passage]], arrays: Device) -> list[float]:
        """BIWD's own, for the record. A pool's is the sum of its members', which are kept."""
        if len(self._known_scores) > _PAPER_SCORES_KEPT:
            self._known_scores = {}
        known, scheme = self._known_scores, self._scheme
        digests = {it: it.excerpt.digest for it in itertools.chain.from_iterable(subjects)}
        if new := [passage for passage, digest in digests.items() if digest not in known]:
            flat = Positions.of(new, scheme.width)
            prediction = Prediction.joined(it.prediction for it in new if it.prediction)
            terms = arrays.run(
                lambda on: scheme.paper_terms(on.put(flat.contexts), prediction.to(on))
            )
            sums = np.bincount(flat.owners, to_host(terms)).tolist()
            known.update(zip(map(digests.__getitem__, new), sums, strict=True))
        return [sum(known[digests[passage]] for passage in subject) for subject in subjects]
