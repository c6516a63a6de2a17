"""How often one key flags code that is known to be unmarked."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from provenance.config.settings import Settings
from provenance.evidence import Evidence, Mode
from provenance.git.history import History, Range
from provenance.git.repository import Repository
from provenance.jobs.excerpt_store import ExcerptStore
from provenance.jobs.gathering import Gatherer
from provenance.jobs.job import Job
from provenance.jobs.walk import Walk
from provenance.schemes.tails import binomial_tail
from provenance.source.units import Unit

MOST_FUNCTIONS = 5000
_CONVINCING = 0.01
_LOOSER = 10


class Level(NamedTuple):
    level: float
    flagged: int
    expected: float


class Calibration(NamedTuple):
    functions: int
    levels: list[Level]
    """The false-alarm rate, which decides, and a looser one to compare with."""
    factor: float
    """What p-values must be multiplied by. It is 1 unless the excess is more than chance."""


def measure_history(
    repository: Repository, revisions: Sequence[str], job: Job, settings: Settings
) -> list[Evidence]:
    """The first version of each function, since its others would count the same idioms again."""
    walk = Walk(History(repository, Range(revisions)), job)
    with ExcerptStore(walk.reread) as excerpts:
        walk.read(excerpts)
        firsts: dict[int | None, Unit] = {}
        for unit in walk.units:
            if not (unit.is_nested or unit.addition):
                firsts.setdefault(unit.lineage, unit)
        # Fingerprints are as good as random, and the same in every run.
        chosen = set(sorted(firsts.values(), key=lambda unit: unit.fingerprint)[:MOST_FUNCTIONS])
        groups = [[unit] for unit in firsts.values() if unit in chosen]
        mode = Mode.SCREEN_FIRST if job.may_screen else Mode.FULL
        evidence_of = Gatherer(job, excerpts, lambda _: settings).gather(groups, mode)
        return list(filter(None, map(evidence_of, groups)))


def calibrate(evidence: Sequence[Evidence], rate: float) -> Calibration:
    p_values = [it.p_value for it in evidence if it.min_attainable_p <= rate]
    levels = [
        Level(level, sum(p <= level for p in p_values), level * len(p_values))
        for level in (rate, rate * _LOOSER)
        if level < 1
    ]
    # An excess at the looser level alone would cost finds, and spare no false alarm.
    _, flagged, expected = levels[0]
    is_excess = flagged and binomial_tail(flagged, len(p_values), rate) <= _CONVINCING
    factor = math.ceil(10 * flagged / expected) / 10 if is_excess else 1
    return Calibration(len(p_values), levels, factor)
