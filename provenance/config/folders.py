"""Where the user's own files live."""

import os
from pathlib import Path

import platformdirs


def config_folder() -> Path:
    return platformdirs.user_config_path("provenance", appauthor=False)


def cache_folder() -> Path:
    if chosen := os.environ.get("PROVENANCE_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("provenance", appauthor=False)
