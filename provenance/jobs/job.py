"""How to examine, whatever the code comes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from provenance.baseline import Entry
from provenance.config.patterns import Patterns
from provenance.config.settings import Settings
from provenance.evidence import PATIENT, Caller, Measurer
from provenance.jobs.progress import Stage, no_progress


@dataclass(frozen=True)
class Job:
    measurer: Measurer
    settings: Settings
    stage: Stage = no_progress
    caller: Caller = PATIENT
    may_screen: bool = True
    lists_all: bool = True
    """Otherwise only flags are shown, and the rest need no more than a verdict."""
    honours_ignores: bool = True
    use_cache: bool = True
    workers: int = 1
    baseline: Mapping[str, Entry] = field(default_factory=dict)

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.settings)
