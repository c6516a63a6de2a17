"""Which of a repository's paths are examined, and under which config.

A change cannot choose what judges it: with a base, configs and attributes are the base's.
"""

import functools
import itertools
import json
import os
from collections.abc import Sequence
from pathlib import Path

from provenance.config.lookup import Configs, on_disk
from provenance.config.settings import FILE_NAME, SHARED_FILE_NAME, Settings, parse_table
from provenance.git.attributes import Attributes
from provenance.git.repository import Entry, Repository

_LARGEST_CONFIG = 2**22


class Scope:
    """Paths are from the top."""

    def __init__(
        self,
        repository: Repository,
        configs: Configs,
        base: Sequence[Entry] | None,
        tip: Sequence[Entry],
    ) -> None:
        self.top = repository.top()
        self.overruled: set[str] = set()
        self._repository, self._tip = repository, tip
        self._base = {entry.path: entry for entry in base or ()}
        self._local = configs.reading(self._checked_out)
        self._committed = None if base is None or configs.chosen else configs.reading(self._in_base)
        self._attributes = Attributes(repository, tip if base is None else base)
        self.is_reencoded = Attributes(repository, tip).is_reencoded
        self._configs_in = functools.cache(self._choose)

    def settings_of(self, path: str) -> Settings | None:
        return self._configs_in(path.rpartition("/")[0])[0]

    def leaves_out(self, path: str) -> bool:
        settings = self._configs_in(path.rpartition("/")[0])[1]
        is_unwanted = settings and self._local.patterns(settings).leave_out(path, self.top)
        return bool(is_unwanted) or not (path.startswith("../") or self._attributes.is_ours(path))

    def watermarks_of(self, path: str) -> str | None:
        """Equal for paths that are tested for the same. None if it is tested for none."""
        settings = self.settings_of(path)
        return None if settings is None or self.leaves_out(path) else _watermarks(settings)

    def require_a_config(self) -> None:
        """Somewhere in the repository."""
        likely = (it.path for it in self._tip if it.path.endswith((FILE_NAME, SHARED_FILE_NAME)))
        if not any(map(self.settings_of, itertools.chain([FILE_NAME], likely))):
            self._local.required(self.top)

    def _choose(self, folder: str) -> tuple[Settings | None, Settings | None]:
        """The settings to test with, and those whose patterns apply."""
        local = self._local.of(self.top / folder)
        committed = self._committed.of(self.top / folder) if self._committed else None
        if committed is None or local is None or local == committed:
            return committed or local, committed or local
        # An edit that is not staged is no part of the change, so its profiles are the user's own.
        if self._is_unstaged(Path(local.file)):
            if not self._is_inside(Path(committed.file)):
                return local, local
            if (local.include, local.exclude) != (committed.include, committed.exclude):
                self.overruled.add(local.file)
            return local, committed
        self.overruled.add(local.file)
        return committed, committed

    def _is_unstaged(self, file: Path) -> bool:
        if not self._is_inside(file) or (content := on_disk(file)) is None:
            return False
        staged = self._read(self._repository.index.get(self.name(file)))
        return staged is None or parse_table(staged, file) != parse_table(content, file)

    def _in_base(self, file: Path) -> bytes | None:
        entry = self._base.get(self.name(file)) if self._is_inside(file) else None
        if entry and entry.is_link:
            target = file.parent / (self._read(entry) or b"").decode(errors="replace")
            return self._read(self._base.get(self.name(target.resolve())))
        return self._read(entry) if self._is_inside(file) else on_disk(file)

    def _checked_out(self, file: Path) -> bytes | None:
        """Or as it would be, in a checkout that is not sparse."""
        if file.parent.exists() or not self._is_inside(file):
            return on_disk(file)
        return self._read(self._repository.index.get(self.name(file)))

    def _read(self, entry: Entry | None) -> bytes | None:
        return self._repository.read(entry, _LARGEST_CONFIG) if entry else None

    def _is_inside(self, file: Path) -> bool:
        return file.is_relative_to(self.top)

    def name(self, file: Path) -> str:
        return Path(os.path.relpath(file, self.top)).as_posix()


@functools.lru_cache(256)
def _watermarks(settings: Settings) -> str:
    return json.dumps(sorted((it.name, it.generator, it.model) for it in settings.profiles))
