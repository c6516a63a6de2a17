"""Inputs that several benchmarks share."""

import random
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from provenance.errors import UnusableSourceError
from provenance.jobs.check import file_spans
from provenance.source.spans import Span

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LARGER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_NOT_LIBRARY = {"site-packages", "test", "tests", "idle_test"}


def standard_library_files() -> list[Path]:
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted(root.rglob("*.py"))
    return [path for path in paths if not _NOT_LIBRARY & set(path.relative_to(root).parts)]


def standard_library_functions(seed: int) -> list[Span]:
    """Every distinct function, shuffled. People wrote them."""
    spans = list({span.fingerprint: span for span in _spans() if span.is_function}.values())
    random.Random(seed).shuffle(spans)
    return spans


def _spans() -> Iterator[Span]:
    for path in standard_library_files():
        try:
            yield from file_spans(str(path)) or []
        except UnusableSourceError:
            continue
