"""Which files the `include` and `exclude` settings leave in."""

import os
from pathlib import Path

from provenance.config.settings import Settings
from provenance.errors import ProvenanceError


class Patterns:
    """As in .gitignore: relative to the config file's folder, for the files below it."""

    def __init__(self, settings: Settings) -> None:
        self._folder = Path(settings.file).parent.resolve()
        self.is_empty = not (settings.include or settings.exclude)
        if self.is_empty:
            return
        from pathspec import GitIgnoreSpec

        try:
            self._include = GitIgnoreSpec.from_lines(settings.include or ["*"])
            self._exclude = GitIgnoreSpec.from_lines(settings.exclude)
        except ValueError as error:
            raise ProvenanceError(f"'include' or 'exclude' has a bad pattern: {error}") from error

    def leave_out(self, path: str, top: Path) -> bool:
        """A relative path starts at `top`, and so do patterns if the config is elsewhere."""
        if self.is_empty:
            return False
        full = Path(os.path.normpath(top / path))
        is_ours = self._folder.is_relative_to(top) or top.is_relative_to(self._folder)
        root = self._folder if is_ours and full.is_relative_to(self._folder) else top
        name = full.relative_to(root if full.is_relative_to(root) else full.anchor).as_posix()
        return self._exclude.match_file(name) or not self._include.match_file(name)
