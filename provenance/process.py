"""What concerns the whole process: its environment, and whether it is ours to tune."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_SECRETS = ("PROVENANCE_KEY", "PROVENANCE_ENDPOINT_TOKEN")
_TUNING = {
    "HF_HUB_VERBOSITY": "error",
    # Our products in numpy are small, and its idle threads would spin on the model's cores.
    "OPENBLAS_NUM_THREADS": "1",
    # oneDNN and torch each keep a kernel for every shape, of about 0.3 MB, and shapes vary.
    "ONEDNN_PRIMITIVE_CACHE_CAPACITY": "128",
    "LRU_CACHE_CAPACITY": "64",
}

_lock = threading.RLock()
_withheld: dict[str, str] = {}
_is_ours = False


@contextmanager
def claimed() -> Iterator[None]:
    """For our own programs, never for one that calls the API.

    Secrets leave the environment, so that no library can hand them to a child.
    """
    global _is_ours
    for name, value in _TUNING.items():
        os.environ.setdefault(name, value)
    _withheld.update(_take(_SECRETS))
    _is_ours = True
    try:
        yield
    finally:
        _is_ours = False
        os.environ.update(_withheld)
        _withheld.clear()


def is_ours() -> bool:
    return _is_ours


@contextmanager
def importing() -> Iterator[None]:
    """Looking for garbage among a large library's lasting objects takes a quarter of its import."""
    if not _is_ours or "transformers" in sys.modules:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def variable(name: str) -> str:
    """Empty if it is not set."""
    with _lock:
        return _withheld.get(name) or os.environ.get(name, "")


def child_environment(*also_hidden: str) -> dict[str, str]:
    """Without the secrets, or the variables with these prefixes."""
    hidden = (*_SECRETS, *also_hidden)
    with _lock:
        return {name: value for name, value in os.environ.items() if not name.startswith(hidden)}


@contextmanager
def hiding(*also_hidden: str) -> Iterator[None]:
    """The same for a library that gives its children all of our environment."""
    with _lock:
        taken = _take((*_SECRETS, *also_hidden))
        try:
            yield
        finally:
            os.environ.update(taken)


def _take(prefixes: tuple[str, ...]) -> dict[str, str]:
    return {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(prefixes)}
