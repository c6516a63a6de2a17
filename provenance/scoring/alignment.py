"""The test of marks that follow a secret sequence: a sum over all alignments with the text.

A hidden Markov model steps along the sequence, and its state is the next token to match, if any.
No path uses an element twice, so the sum has mean 1 under a random key, whatever the text repeats.
The elements are exchangeable too, so shuffling them gives decoys.
"""

from collections.abc import Sequence

import numpy as np

from provenance.schemes.sampling import Floats
from provenance.schemes.sequences import ELEMENTS, SequenceScheme
from provenance.schemes.streams import Ids
from provenance.scoring.passage import Passage
from provenance.scoring.positional import Outcome, PositionalTest, binned
from provenance.scoring.ranking import MOST_DECOYS, ranked_p_value
from provenance.scoring.rows import seed_of

# The sequence is a ring, so it is cut in two places. Each cut is tried with few edits and many.
_CUTS, _GAPS = np.array([0, 0, 1, 1]) * (ELEMENTS // 2), np.array([0.004, 0.09, 0.004, 0.09])
_ORDERS = (np.arange(ELEMENTS)[:, None] + _CUTS) % ELEMENTS
_ENTERING, _LEAVING, _ALREADY_IN = 0.005, 0.004, 0.2
_CHOICES_AT_ONCE, _TOKENS_AT_ONCE, _TOKENS_FOR_DECOYS, _FEWEST_DECOYS = 256, 2**14, 2**19, 63
_LARGEST_SUM = 1e300


class AlignmentTest(PositionalTest[SequenceScheme]):
    def _outcome(self, subject: Sequence[Passage], by_token: bool) -> Outcome:
        parts = list(map(self._matches, subject))
        ratios = np.concatenate([it for it, _ in parts], axis=1)
        logs = np.log(np.concatenate([table for _, table in parts]))
        entries = np.concatenate(list(map(_entries, subject))) / len(subject)
        by_chain = _sums(ratios, entries, _ORDERS, _GAPS).clip(max=_LARGEST_SUM)
        score, tokens = float(np.log(by_chain.mean())), ratios.shape[1]
        chance = np.random.default_rng(seed_of(subject))

        def decoy_scores(count: int) -> np.ndarray:
            shuffles = chance.permuted(np.tile(np.arange(ELEMENTS), (count, 1)), axis=1)
            orders = shuffles[:, _ORDERS].transpose(1, 0, 2).reshape(ELEMENTS, -1)
            sums = _sums(ratios, entries, orders, np.tile(_GAPS, count).astype(np.float32))
            return np.log(sums.reshape(count, -1).mean(axis=1))

        most = min(max(_TOKENS_FOR_DECOYS // tokens, _FEWEST_DECOYS), MOST_DECOYS)
        p_value = ranked_p_value(score, score, decoy_scores, _TOKENS_AT_ONCE // tokens + 1, most)
        is_shown = len(subject) == 1 and (by_token or p_value <= self._conditions.lowest_level)
        return Outcome(
            p_value,
            score,
            float(logs.max(axis=1).sum()),
            float(logs.var(axis=1).sum()),
            _by_token(ratios, entries, int(by_chain.argmax())) if is_shown else None,
        )

    def _matches(self, passage: Passage) -> tuple[Floats, Floats]:
        """Likelihood ratios: [elements, tokens] under this key, and [choices, bins]."""
        positions, ids, shares, weights = self._choices(passage)
        table = self._ratios(shares[:, 0].clip(min=self._scheme.least_probability), weights)
        ratios = np.ones((ELEMENTS, len(passage.tokens)), dtype=np.float32)
        for start in range(0, len(positions), _CHOICES_AT_ONCE):
            some = slice(start, start + _CHOICES_AT_ONCE)
            merits = self._scheme.merits(ids[some], shares[some])
            ratios[:, positions[some]] = binned(table[some], merits)
        return ratios, table


def _entries(passage: Passage) -> np.ndarray:
    """[tokens]: the chance that a marked run starts at each."""
    count = len(passage.tokens)
    chances = np.full(count, 0.5 / count)
    for line in (0, passage.excerpt.head_lines):
        chances[min(passage.first_token_of(line), count - 1)] += 0.25
    return chances


@np.errstate(over="ignore", invalid="ignore")
def _sums(
    ratios: Floats,
    entries: np.ndarray,
    orders: Ids,
    gaps: np.ndarray,
    history: list[np.ndarray] | None = None,
) -> np.ndarray:
    """[chains], in the precision of `gaps`. `orders` is [steps, chains] of elements."""
    count, gaps, entries = len(entries), gaps[:, None], entries.astype(gaps.dtype)
    states = np.zeros((len(gaps), count + 2), dtype=gaps.dtype)
    ready, past_the_end, onward = states[:, :count], states[:, count:], 1 - 2 * gaps - _LEAVING
    ready += _ALREADY_IN * entries
    idle = np.full_like(gaps, 1 - _ALREADY_IN)
    for elements in orders:
        matched = ready * ratios[elements]
        if history is not None:
            history.append(matched[0])
        states *= gaps  # This element's token was deleted.
        states[:, 1:-1] += matched * onward
        states[:, 2:] += matched * gaps  # The next token was inserted.
        idle += (_LEAVING * matched.sum(axis=1) + past_the_end.sum(axis=1))[:, None]
        past_the_end[:] = 0
        ready += _ENTERING * idle * entries
        idle *= 1 - _ENTERING
    return np.nan_to_num(idle[:, 0] + ready.sum(axis=1), nan=np.inf)


@np.errstate(over="ignore", invalid="ignore")
def _by_token(ratios: Floats, entries: np.ndarray, chain: int) -> Floats:
    """Each token's log ratio, averaged over the elements that it may match."""
    order, gap = _ORDERS[:, [chain]], _GAPS[[chain]]
    forward: list[np.ndarray] = []
    backward: list[np.ndarray] = []
    _sums(ratios, entries, order, gap, forward)
    _sums(ratios[:, ::-1], np.full_like(entries, 1 / len(entries)), order[::-1], gap, backward)
    own = ratios[order[:, 0]]
    chances = np.nan_to_num(np.array(forward) * np.array(backward)[::-1, ::-1] / own, posinf=0)
    chances /= max(chances.sum(axis=1).max(), 1 / _LARGEST_SUM)
    # The slight toll keeps tokens that match nothing out of the marked lines.
    return ((chances * np.log(own)).sum(axis=0) - 1e-3 * (chances.sum(axis=0) < 0.1)).astype("f4")
