"""How to examine, whatever the code comes from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from provenance.baseline import BaselineEntry
from provenance.cache import Cache
from provenance.config.folders import cache_folder
from provenance.config.lookup import Configs
from provenance.config.settings import Settings
from provenance.evidence import DEFAULT_REQUEST, Analyser, RequestContext
from provenance.jobs.progress import Stage, no_progress
from provenance.source.units import Unit


@dataclass(frozen=True)
class Job:
    configs: Configs
    analyser: Callable[[Settings], Analyser]
    """Gives the same one each time. It raises an error if a key or a model is missing."""
    stage: Stage = no_progress
    request: RequestContext = DEFAULT_REQUEST
    may_screen: bool = True
    lists_all: bool = True
    """Otherwise only flags are shown, and the rest need no more than a verdict."""
    honours_ignores: bool = True
    use_cache: bool = True
    estimates_share: bool = False
    baseline: Mapping[str, BaselineEntry] = field(default_factory=dict)
    baseline_folder: Path = Path()
    """Where the paths in the baseline start."""
    reading_seconds: float | None = None
    most_characters: int | None = None
    """For the hook: what is beyond these limits is reported as out of time."""

    @cached_property
    def cache(self) -> Cache:
        return Cache(cache_folder() if self.use_cache else None)

    def ignores(self, unit: Unit) -> bool:
        return self.honours_ignores and unit.ignore_reason is not None

    def accepts(self, unit: Unit) -> bool:
        return unit.fingerprint in self.baseline or unit.loose_fingerprint in self._loosely_accepted

    @cached_property
    def _loosely_accepted(self) -> set[str]:
        return {entry.loose_fingerprint for entry in self.baseline.values()} - {""}
