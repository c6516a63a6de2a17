"""The one rule for which config applies to a file: the nearest."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from provenance.config.folders import config_folder
from provenance.config.patterns import Patterns
from provenance.config.settings import (
    ENDPOINT_SETTING,
    EXAMPLE,
    FILE_NAME,
    SHARED_FILE_NAME,
    NoProfileError,
    Settings,
    parse_settings,
    parse_table,
)
from provenance.errors import ProvenanceError

Read = Callable[[Path], bytes | None]
"""A config file's content, or None if there is no such file."""


def on_disk(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


class Configs:
    """The chosen file; else the nearest above a folder, or above the start; else the user's own."""

    def __init__(
        self,
        chosen: Path | None = None,
        start: Path | None = Path(),
        own: Path | None = None,
        read: Read = on_disk,
    ) -> None:
        self.chosen = chosen and chosen.absolute()
        self.start = start and start.resolve()
        self.own = own or config_folder() / FILE_NAME
        self._read = read
        self._at = functools.cache(self._parse)
        self.of = functools.cache(self._nearest)
        self.patterns = functools.cache(Patterns)

    def reading(self, read: Read) -> "Configs":
        """The same rule, on other versions of the files."""
        return Configs(self.chosen, self.start, self.own, read)

    def required(self, folder: Path | None = None) -> Settings:
        if settings := self.of(folder):
            return settings
        raise NoProfileError(
            "no watermark profile found. To try the tool, run `provenance demo`. "
            f"To describe your assistant, run `provenance init` or write {FILE_NAME}:{EXAMPLE}"
        )

    def candidates(self, folder: Path | None) -> list[Path]:
        """Where settings are looked for, in order."""
        if self.chosen:
            return [self.chosen]
        # Through a symbolic link, a folder lies in two places.
        folders = (
            [folder.resolve(), folder.absolute()] if folder and ".." not in folder.parts else []
        )
        starts = dict.fromkeys([folder and folder.resolve(), *folders, self.start])
        return [*(path for start in starts if start for path in files_above(start)), self.own]

    def _nearest(self, folder: Path | None) -> Settings | None:
        return next(filter(None, map(self._at, self.candidates(folder))), None)

    def _parse(self, path: Path) -> Settings | None:
        is_chosen = path == self.chosen
        if is_chosen and not path.exists():
            raise ProvenanceError(f"{path} does not exist. Check the path given to --config.")
        content = path.read_bytes() if is_chosen else self._read(path)
        table = None if content is None else parse_table(content, path)
        if table and table.keys() == {ENDPOINT_SETTING} and path == self.own:
            table = None
        return parse_settings(table or {}, path) if is_chosen or table is not None else None


def files_above(folder: Path) -> Iterator[Path]:
    return (it / name for it in (folder, *folder.parents) for name in (FILE_NAME, SHARED_FILE_NAME))


def load_settings(chosen: Path | None, folder: Path | None = None) -> Settings:
    return Configs(chosen).required(folder)
