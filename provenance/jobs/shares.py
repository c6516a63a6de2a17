"""The assistant's share of a run's lines: overall, and by period and folder."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from provenance.evidence import Evidence, Mode
from provenance.findings import DELETED, Past, Shares
from provenance.jobs.gathering import Gatherer
from provenance.jobs.verdicts import EvidenceOf
from provenance.source.units import Unit

if TYPE_CHECKING:
    from provenance.jobs.share_model import ShareModel

_SAMPLED = 600
_CLEAR = 0.001


class Survey:
    """The screen looks at the key, so what it dismisses is known only to have scored low.

    That says little of how much is marked. If any seems to be, a sample gets the full test.
    """

    def __init__(
        self, units: Sequence[Unit], known: EvidenceOf, gatherer: Gatherer, mode: Mode
    ) -> None:
        # Fingerprints are as good as random, and the same in every run.
        self._units = sorted(
            (it for it in units if not it.is_nested), key=lambda it: it.fingerprint
        )
        rest = gatherer.gather(([it] for it in self._units if not known([it])), mode)
        self.evidence_of: EvidenceOf = lambda group: known(group) or rest(group)
        configs = set(map(gatherer.settings_of, units))
        self._has_scorer = all(gatherer.job.analyser(it).has_scorer for it in configs)
        self._model = self._fitted(0 if mode == Mode.SCREEN_FIRST else len(units))
        if mode == Mode.SCREEN_FIRST:
            first = self._model.share(range(len(self._units)))
            if first.estimate or not first.is_conclusive:
                sample = gatherer.gather(([it] for it in self._units[:_SAMPLED]), Mode.FULL)
                self.evidence_of = lambda group: sample(group) or known(group) or rest(group)
                self._model = self._fitted(_SAMPLED)

    def shares(self, past_of: Callable[[Unit], Past | None]) -> Shares:
        periods, folders = defaultdict(list), defaultdict(list)
        for number, unit in enumerate(self._units):
            if (past := past_of(unit)) and past.origin:
                periods[past.origin.date[:4]].append(number)
                periods[past.origin.date[:7]].append(number)
            for folder in _folders(unit, past):
                folders[folder].append(number)
        by_period, by_folder = (
            {name: self._model.share(rows) for name, rows in sorted(groups.items())}
            for groups in (periods, folders)
        )
        return Shares(self._model.share(range(len(self._units))), by_period, by_folder)

    def _fitted(self, unscreened: int) -> "ShareModel":
        from provenance.jobs.share_model import Observation, ShareModel

        found = [self.evidence_of([unit]) or Evidence(1, 0, 0, 1) for unit in self._units]
        # A dismissed unit has no strength from the full test, so all like it go by their length.
        tested = [it for it in found if it.strength and not it.dismissed]
        usual = sum(it.strength for it in tested) / (sum(it.tokens**0.5 for it in tested) or 1)
        observations = []
        for number, (unit, it) in enumerate(zip(self._units, found, strict=True)):
            is_screened = number >= unscreened
            strength = usual * it.tokens**0.5 if is_screened and it.strength else it.strength
            z_score = 0 if it.dismissed else it.z_score
            sizes = unit.lines, _marked_lines(unit, it), it.tokens
            observations.append(Observation(*sizes, strength, z_score, is_screened))
        return ShareModel(observations, self._has_scorer)


def _marked_lines(unit: Unit, evidence: Evidence) -> int:
    """All, unless a clear mark lies in a small part."""
    part = evidence.last_line + 1 - evidence.first_line
    is_clear = evidence.p_value <= _CLEAR and not evidence.dismissed
    return part if is_clear and 3 * part < unit.lines else unit.lines


def _folders(unit: Unit, past: Past | None) -> list[str]:
    """Those that hold it now, each with a slash at its end."""
    if not (place := past.tip if past else unit.place):
        return [DELETED]
    path = PurePath(unit.place.repository or "", place.path)
    return [f"{it.as_posix()}/" for it in path.parents if it.name] or ["./"]
