"""Where the user's own files live."""

import os
import tempfile
from pathlib import Path

import platformdirs

from provenance.errors import ProvenanceError


def config_folder() -> Path:
    return platformdirs.user_config_path("provenance", appauthor=False)


def cache_folder() -> Path:
    if chosen := os.environ.get("PROVENANCE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("provenance", appauthor=False)


def write_privately(path: Path, text: str) -> None:
    """Readable by the owner alone, and never seen half written."""
    _replace(path, text, 0o600)


def write_atomically(path: Path, text: str) -> None:
    """A failure leaves what was there."""
    try:
        if path.exists() and not path.is_file():  # Such as /dev/stdout.
            path.write_text(text, encoding="utf-8", errors="backslashreplace")
        else:
            _replace(path.resolve(), text, path.stat().st_mode if path.exists() else 0o644)
    except OSError as error:
        raise ProvenanceError(f"cannot write {path}: {error.strerror}.") from error


def _replace(path: Path, text: str, mode: int) -> None:
    descriptor, temporary = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            file.write(text)
        os.chmod(temporary, mode)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
