"""Examining files as they are on disk."""

import functools
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from provenance.errors import ProvenanceError, UnusableSourceError
from provenance.evidence import PATIENT, Caller, Excerpt, Measurer
from provenance.findings import Finding, Ignored, Place, Report, Skipped, judge
from provenance.jobs.pipeline import Stage, measure_all, no_progress, spooled
from provenance.source.files import (
    bytes_needed,
    read_spans,
    source_spans,
)
from provenance.source.names import NOT_PYTHON, SOURCE_SUFFIXES, SYMBOLIC_LINK, may_be_python
from provenance.source.spans import Span

STANDARD_INPUT = "-"


def check(
    paths: Sequence[str],
    measurer: Measurer,
    rate: float,
    stage: Stage = no_progress,
    caller: Caller = PATIENT,
) -> Report:
    files = Files(paths)
    report = examine(files.spans(stage), measurer, rate, stage, caller)
    return replace(report, skipped=sorted(files.skipped), files=files.examined)


def examine(
    spans: Iterable[tuple[str, Span]],
    measurer: Measurer,
    rate: float,
    stage: Stage = no_progress,
    caller: Caller = PATIENT,
) -> Report:
    """Test each span, given with its path, unless a comment says to ignore it."""
    places, ignored = [], []

    def excerpts() -> Iterator[Excerpt]:
        for path, span in spans:
            if span.ignore_reason is None:
                places.append(Place.of(path, span))
                yield span.excerpt
            else:
                ignored.append(Ignored(Place.of(path, span), span.ignore_reason))

    with spooled(excerpts()) as replay:
        evidence = measure_all(measurer, replay, stage, caller)
    unexamined = [place for index, place in enumerate(places) if index not in evidence]
    tests = ([Finding(places[index], found)] for index, found in evidence.items())
    return Report(judge(tests, rate, len(unexamined)), rate, ignored=ignored, unexamined=unexamined)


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

    def __init__(self, paths: Sequence[str]) -> None:
        self.skipped: set[Skipped] = set()
        self.examined = 0
        self._named = set(paths)
        files: dict[Path, str] = {}
        for path in paths:
            is_folder = path != STANDARD_INPUT and Path(path).is_dir()
            for file in self._python_files(Path(path)) if is_folder else [path]:
                files.setdefault(Path(file).resolve(), file)
        self.paths = list(files.values())

    def spans(self, stage: Stage = no_progress) -> Iterator[tuple[str, Span]]:
        with stage("Reading", len(self.paths)) as advance:
            for path in self.paths:
                try:
                    spans = file_spans(path)
                    if spans is None and path in self._named:
                        raise UnusableSourceError(NOT_PYTHON)
                except UnusableSourceError as error:
                    self.skipped.add(Skipped(path, str(error)))
                else:
                    self.examined += spans is not None
                    shown = Path(path).as_posix()
                    yield from ((shown, span) for span in spans or [])
                advance(1)

    def _python_files(self, folder: Path) -> Iterator[str]:
        from provenance.git.worktree import files_in

        @functools.cache
        def environment_around(inner: Path) -> Path | None:
            if inner == folder:
                return None
            return inner if (inner / "pyvenv.cfg").exists() else environment_around(inner.parent)

        for path in files_in(folder):
            if environment := environment_around(path.parent):
                self.skipped.add(Skipped(environment.as_posix(), "a virtual environment"))
            elif path.is_symlink():
                if path.suffix in SOURCE_SUFFIXES:
                    self.skipped.add(Skipped(path.as_posix(), SYMBOLIC_LINK))
            elif may_be_python(path.name):
                # A file that is really called "-" must not be taken for standard input.
                yield str(path) if str(path) != STANDARD_INPUT else f"./{path}"
