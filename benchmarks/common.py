"""What several benchmarks share."""

import json
import os
import random
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from provenance.daemon.client import stop_daemons
from provenance.errors import UnusableSourceError
from provenance.jobs.files import file_spans
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS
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
        os.environ["PROVENANCE_KEY"] = (
            key or KEY_FORMATS[PRESETS[profile["generator"]].key_format].new()
        )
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


def run_provenance(*words: str) -> Cost:
    """The memory is that of the command and its workers together."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(["provenance", *words], stdout=subprocess.DEVNULL) as command:
        while command.poll() is None:
            with suppress(psutil.Error):
                workers = (
                    it for it in command.children() if "--multiprocessing-fork" in it.cmdline()
                )
                peak = max(peak, sum(it.memory_info().rss for it in (command, *workers)))
            time.sleep(min((time.perf_counter() - start) / 100, 0.1))
    assert command.returncode in (0, 1)
    return Cost(time.perf_counter() - start, peak)
