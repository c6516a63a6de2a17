"""What several benchmarks share."""

import json
import os
import random
import secrets
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from provenance.daemon.client import stop_daemons
from provenance.errors import UnusableSourceError
from provenance.jobs.files import file_spans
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
    spans = list({it.fingerprint: it for it in _spans() if it.is_function}.values())
    random.Random(seed).shuffle(spans)
    return spans


def _spans() -> Iterator[Span]:
    for path in standard_library_files():
        try:
            yield from file_spans(str(path)) or []
        except UnusableSourceError:
            continue


@contextmanager
def scratch_project(
    key: str | None = None, dtype: str = "auto", **profile: object
) -> Iterator[None]:
    """Work in an empty folder with this profile, a cache of its own and, by default, a new key."""
    with (
        tempfile.TemporaryDirectory() as cache,
        tempfile.TemporaryDirectory() as folder,
        chdir(folder),
    ):
        os.environ["PROVENANCE_CACHE_DIR"] = cache
        os.environ["PROVENANCE_KEY"] = key or str(secrets.randbits(63) | 1)
        lines = [f"{name} = {json.dumps(value)}" for name, value in profile.items()]
        Path("provenance.toml").write_text(
            "\n".join([f'dtype = "{dtype}"', "[[watermark]]", *lines])
        )
        try:
            yield
        finally:
            stop_daemons()


def git(*words: str) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:,.1f} s, {self.peak_bytes / 1e6:,.0f} MB"


_MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status not in (0, 1))
"""


def run_provenance(*words: str) -> Cost:
    """Through a small process, since a child's peak memory starts at its parent's size."""
    taken, peak = subprocess.check_output(
        [sys.executable, "-c", _MEASURE, "provenance", *words]
    ).split()
    return Cost(float(taken), int(peak) * (1 if sys.platform == "darwin" else 1024))
