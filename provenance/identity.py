"""Installs from git share a version number, so the code itself says which copy this is."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def code_digest(*names: str) -> str:
    """Of these subpackages and modules, or of the whole package."""
    places = [Path(__file__).parent / name for name in names or ["."]]
    found = (path for place in places for path in (place, *place.rglob("*")))
    paths = sorted(path for path in found if path.suffix in (".py", ".json"))
    return hashlib.blake2b(b"".join(path.read_bytes() for path in paths), digest_size=8).hexdigest()
