"""Examining files as they are on disk."""

import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provenance.config.patterns import Patterns
from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.findings import Report, Skipped
from provenance.jobs.examination import examine
from provenance.jobs.job import Job
from provenance.jobs.progress import Stage, no_progress
from provenance.jobs.texts import Texts
from provenance.source.files import (
    bytes_needed,
    read_spans,
    source_spans,
)
from provenance.source.names import NOT_PYTHON, SOURCE_SUFFIXES, SYMBOLIC_LINK, may_be_python
from provenance.source.spans import Span
from provenance.source.units import make_unit

STANDARD_INPUT = "-"


def check(paths: Sequence[str], job: Job, baseline_folder: Path = Path()) -> Report:
    files = Files(paths, job.patterns)
    seen: set[str] = set()
    report = check_spans(files.spans(job.stage), job, seen)
    return replace(
        report,
        skipped=sorted(files.skipped),
        files=files.examined,
        paths_are_as_named=True,
        excluded=files.excluded,
        stale_baseline=sorted(
            entry
            for entry in job.baseline.values()
            if entry.fingerprint not in seen
            and files.would_have_shown(baseline_folder / entry.path)
        ),
    )


def check_spans(
    spans: Iterable[tuple[str, Span]], job: Job, seen: set[str] | None = None
) -> Report:
    """Each span comes with its path. Fingerprints are added to `seen`."""
    with Texts() as texts:
        units = [texts.keep(*make_unit(path, span)) for path, span in spans]
        if seen is not None:
            seen.update(unit.fingerprint for unit in units)
        return examine(units, texts, job)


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


class Files:
    """The Python files that paths name or hold. Reading them counts and lists what is skipped."""

    def __init__(self, paths: Sequence[str], patterns: Patterns | None = None) -> None:
        self._patterns = patterns
        self.excluded = 0
        self.skipped: set[Skipped] = set()
        self.examined = 0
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
        """After reading: whether what was once in the file, and was not seen, is gone."""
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
            return inner if (inner / "pyvenv.cfg").exists() else environment_around(inner.parent)

        top = top_of(folder) if self._patterns and not self._patterns.is_empty else None
        for path, is_ours in files_in(folder):
            if not may_be_python(path.name):
                continue
            if top and self._patterns:
                is_ours = is_ours and not self._patterns.leave_out(str(path.absolute()), top)
            if not is_ours:
                self.excluded += 1
            elif environment := environment_around(path.parent):
                self.skipped.add(Skipped(environment.as_posix(), "a virtual environment"))
            elif path.is_symlink():
                if path.suffix in SOURCE_SUFFIXES:
                    self.skipped.add(Skipped(path.as_posix(), SYMBOLIC_LINK))
            else:
                # A file that is really called "-" must not be taken for standard input.
                yield str(path) if str(path) != STANDARD_INPUT else f"./{path}"
