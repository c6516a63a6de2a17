"""The test of every preset so far: a mixture of likelihood ratios, one for each hypothesis."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from provenance.evidence import Evidence, Spelling
from provenance.flow import chunks
from provenance.schemes.arrays import HOST, Device, to_host
from provenance.schemes.sampling import Floats
from provenance.schemes.scheme import Prediction, Scheme
from provenance.scoring.interfaces import Conditions
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.rows import Rows, rows_of
from provenance.scoring.screen import screen
from provenance.scoring.search import Extent, Hypothesis, hypotheses
from provenance.scoring.significance import significance
from provenance.scoring.vocabulary import Vocabulary
from provenance.scoring.weights import earlier_uses

_TOKENS_AT_ONCE = 1024
_DOUBT_OF_RESPELLING = 4.0
"""In nats. Variants share most tokens, so one is named only if it is far ahead."""
_MOST_REPEATS = 8
_FOR_EXACT_SCORE, _FOR_ROUNDED_SCORE = 512, 32
"""Candidates. Below float32, rounding moves the paper's score by more than further ones would."""
_PAPER_SCORES_KEPT = 2**16
_ALONE = Conditions(0.001, tries=1, has_scorer=False)


class MixtureTest:
    def __init__(
        self, scheme: Scheme, vocabulary: Vocabulary, conditions: Conditions = _ALONE
    ) -> None:
        self._scheme, self._vocabulary, self._conditions = scheme, vocabulary, conditions
        self._gives_paper_score = scheme.has_paper_score and conditions.has_scorer
        for_paper = _FOR_EXACT_SCORE if conditions.is_exact else _FOR_ROUNDED_SCORE
        self.candidates = for_paper if self._gives_paper_score else scheme.candidates
        self._known_scores: dict[str, float] = {}

    def screen(self, subjects: Sequence[Sequence[Passage]]) -> Iterator[Evidence]:
        return screen(self._scheme, subjects, self._vocabulary, self._conditions)

    def run(
        self, subjects: Sequence[Sequence[Passage]], arrays: Device = HOST, by_token: bool = False
    ) -> Iterator[Evidence]:
        size, count = _TOKENS_AT_ONCE * arrays.breadth, self._scheme.candidates
        for some in chunks(subjects, lambda subject: sum(len(it.tokens) for it in subject), size):
            scores = self._paper_scores(some, arrays) if self._gives_paper_score else None
            some = [[it.with_top(count) for it in subject] for subject in some]
            found = zip(some, rows_of(self._scheme, some, self._vocabulary, arrays), strict=True)
            for number, (subject, rows) in enumerate(found):
                evidence = self._search(subject, rows, by_token)
                yield evidence._replace(score=scores[number]) if scores else evidence

    def _search(self, subject: Sequence[Passage], rows: Rows, by_token: bool) -> Evidence:
        searched = hypotheses(subject)
        weights = np.zeros((len(searched), len(rows.scores)), dtype=np.float32)
        for by_row, hypothesis in zip(weights, searched, strict=True):
            by_position = self._weights(subject, rows, hypothesis)[rows.positions]
            by_row[rows.numbers[by_position > 0]] = by_position[by_position > 0]
        priors = [hypothesis.prior for hypothesis in searched]
        p_value, support = significance(rows.scores, rows.labels, weights, priors, rows.seed)
        doubts = [_DOUBT_OF_RESPELLING * (it.spelling != Spelling.AS_IS) for it in searched]
        best = int(np.subtract(support, doubts).argmax())

        tested = [
            rows.repeat_ids[0][starts[0] : starts[0] + len(passage.tokens)][passage.is_tested]
            for passage, starts in zip(subject, rows.starts, strict=True)
        ]
        start, stop, _ = searched[best].extents[0][0] if len(subject) == 1 else Extent(0, 1)
        return Evidence(
            p_value,
            float(weights[best] @ rows.scores[:, 0]),
            sum(passage.tested for passage in subject),
            self._scheme.min_attainable_p(len(np.unique(np.concatenate(tested)))),
            first_line=start,
            last_line=stop - 1,
            spelling=searched[best].spelling,
            by_token=self._by_token(subject[0], rows, searched[best]) if by_token else None,
        )

    def _weights(self, subject: Sequence[Passage], rows: Rows, hypothesis: Hypothesis) -> Floats:
        """[positions]. No weight depends on the key."""
        chances, counted = np.zeros_like(rows.weights), []
        chosen = zip(subject, rows.starts, hypothesis.variants, hypothesis.extents, strict=True)
        for passage, starts, number, extents in chosen:
            variant, first = passage.variants[number], starts[number]
            for start, stop, chance in extents:
                run = first + variant.first_token_of(start), first + variant.first_token_of(stop)
                chances[slice(*run)] += chance
            # In a pool, a keyed value is a repeat even if it first came outside the extents.
            counted.append(np.arange(*run if len(subject) == 1 else (first, run[1])))
        positions = np.concatenate(counted)
        uses = earlier_uses(*(labels[positions] for labels in rows.repeat_ids))
        repeats = np.where(uses < _MOST_REPEATS, self._scheme.repeat_weight**uses, 0)
        chances[positions] *= repeats.astype(np.float32)
        return chances * rows.weights

    def _by_token(self, passage: Passage, rows: Rows, best: Hypothesis) -> list[tuple[int, float]]:
        """How far each token is above what a random key would give, in the best variant."""
        whole = best._replace(extents=[[Extent(0, passage.lines)]])
        scores = (
            rows.scores[rows.numbers, 0] * self._weights([passage], rows, whole)[rows.positions]
        )
        origins, evidence = rows.origins[rows.positions], np.zeros(len(passage.tokens), np.float32)
        np.add.at(evidence, origins[origins >= 0], scores[origins >= 0])
        return list(zip(passage.starts, evidence.tolist(), strict=True))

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
