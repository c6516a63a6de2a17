"""Finding and reading the files on disk that paths name or hold."""

import functools
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from provenance.config.lookup import Configs
from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.findings import Skipped
from provenance.jobs.progress import Stage, no_progress
from provenance.source.files import bytes_needed, read_spans, source_spans
from provenance.source.names import (
    ENVIRONMENT,
    NOT_PYTHON,
    SOURCE_SUFFIXES,
    SYMBOLIC_LINK,
    is_other_language,
    may_be_python,
)
from provenance.source.spans import Span

STANDARD_INPUT = "-"
_IN_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_FOR_INSTALLED_PACKAGES = ("site-packages", "dist-packages", "__pypackages__")


def file_spans(path: str) -> list[Span] | None:
    """None if the file is not Python."""
    data = read_file(path)
    return source_spans(data) if path == STANDARD_INPUT else read_spans(path, data)


def read_file(path: str) -> bytes:
    if path == STANDARD_INPUT:
        return sys.stdin.buffer.read(bytes_needed(path))
    try:
        with open(path, "rb") as stream:
            return stream.read(bytes_needed(path))
    except OSError as error:
        raise ProvenanceError(f"cannot read {path}: {error.strerror}. Check the path.") from error


def folder_of(path: str) -> Path | None:
    """Where the search for a path's config begins."""
    if path == STANDARD_INPUT:
        return None
    place = Path(path).resolve() if Path(path).is_symlink() and Path(path).is_file() else Path(path)
    return place if place.is_dir() else place.parent


class Files:
    """The Python files that paths name or hold. Reading them counts and lists what is skipped."""

    def __init__(self, paths: Sequence[str], configs: Configs | None = None) -> None:
        """With `configs`, the patterns of each file's config apply within folders."""
        self._configs = configs
        self.excluded = self.examined = 0
        self.other_languages: set[Path] = set()
        self.skipped: set[Skipped] = set()
        self._named = set(paths)
        files: dict[Path, str] = {}
        for path in paths:
            is_folder = path != STANDARD_INPUT and Path(path).is_dir()
            for file in self._python_files(Path(path)) if is_folder else [path]:
                files.setdefault(Path(file).resolve(), file)
        self._files = files
        self._read: set[Path] = set()

    @property
    def paths(self) -> list[str]:
        return list(self._files.values())

    def spans(self, stage: Stage = no_progress) -> Iterator[tuple[str, Span]]:
        with stage("Reading", len(self._files)) as advance:
            for resolved, path in self._files.items():
                try:
                    spans = file_spans(path)
                    if spans is None and path in self._named:
                        raise UnusableSourceError(NOT_PYTHON)
                except UnusableSourceError as error:
                    self.skipped.add(Skipped(path, str(error)))
                else:
                    self.examined += spans is not None
                    self._read.add(resolved)
                    shown = Path(path).as_posix()
                    yield from ((shown, span) for span in spans or [])
                advance(1)

    def would_have_shown(self, file: Path) -> bool:
        """After reading: whether the file was among those read, or would have been."""
        file = file.resolve()
        if file.exists():
            return file in self._read
        return any(file.is_relative_to(Path(named).resolve()) for named in self._named)

    def _python_files(self, folder: Path) -> Iterator[str]:
        from provenance.git.worktree import files_in, top_of

        @functools.cache
        def environment_around(inner: Path) -> Path | None:
            if inner == folder:
                return None
            has_marker = any((inner / name).exists() for name in _IN_AN_ENVIRONMENT)
            is_one = has_marker or inner.name in _FOR_INSTALLED_PACKAGES
            return environment_around(inner.parent) or (inner if is_one else None)

        top, real = top_of(folder), folder.resolve()

        def is_left_out(path: Path) -> bool:
            if not self._configs or not (settings := self._configs.of(path.parent)):
                return False
            return self._configs.patterns(settings).leave_out(
                str(real / path.relative_to(folder)), top
            )

        for path, is_ours in files_in(folder):
            if is_other_language(path.name) and not environment_around(path.parent):
                self.other_languages.add(real / path.relative_to(folder))
            elif not may_be_python(path.name):
                continue
            elif environment := environment_around(path.parent):
                self.skipped.add(Skipped(environment.as_posix(), ENVIRONMENT))
            elif not is_ours or is_left_out(path):
                self.excluded += 1
            elif path.is_symlink():
                if path.suffix in SOURCE_SUFFIXES:
                    self.skipped.add(Skipped(path.as_posix(), SYMBOLIC_LINK))
            else:
                # A file that is really called "-" must not be taken for standard input.
                yield str(path) if str(path) != STANDARD_INPUT else f"./{path}"
