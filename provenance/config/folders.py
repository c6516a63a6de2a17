"""Where the user's own files live."""

import os
import tempfile
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("provenance", appauthor=False)


def cache_folder() -> Path:
    if chosen := os.environ.get("PROVENANCE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("provenance", appauthor=False)


def write_privately(path: Path, text: str) -> None:
    """Readable by the owner alone, and never seen half written."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent)
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(temporary, path)
    finally:
        Path(temporary).unlink(missing_ok=True)
