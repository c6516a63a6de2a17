"""From a subject's rows to its evidence, over all hypotheses."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from provenance.evidence import Evidence, Spelling
from provenance.schemes.sampling import Floats
from provenance.scoring.passage import Passage
from provenance.scoring.rows import Rows
from provenance.scoring.search import Extent, Hypothesis, hypotheses
from provenance.scoring.significance import significance
from provenance.scoring.weights import earlier_uses

_DOUBT_OF_RESPELLING = 4.0
"""In nats. Variants share most tokens, so one is named only if it is far ahead."""
_MOST_REPEATS = 8


class Weighing(NamedTuple):
    repeat_weight: float
    min_attainable_p: Callable[[int], float]
    """Both are as in `ContextScheme`."""

    def evidence(self, subject: Sequence[Passage], rows: Rows, by_token: bool) -> Evidence:
        searched = hypotheses(subject)
        weights = np.zeros((len(searched), len(rows.scores)), dtype=np.float32)
        for by_row, hypothesis in zip(weights, searched, strict=True):
            by_position = self._weights(subject, rows, hypothesis)[rows.positions]
            by_row[rows.numbers[by_position > 0]] = by_position[by_position > 0]
        priors = [hypothesis.prior for hypothesis in searched]
        p_value, support, deviation = significance(
            rows.scores, rows.labels, weights, priors, rows.seed
        )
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
            self.min_attainable_p(len(np.unique(np.concatenate(tested)))),
            first_line=start,
            last_line=stop - 1,
            spelling=searched[best].spelling,
            by_token=self._by_token(subject[0], rows, searched[best]) if by_token else None,
            strength=deviation,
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
        repeats = np.where(uses < _MOST_REPEATS, self.repeat_weight**uses, 0)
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
