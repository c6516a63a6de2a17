"""Installs from git share a version number, so the code itself says which copy this is."""

import functools
import hashlib
from pathlib import Path


@functools.cache
def code_digest(*packages: str) -> str:
    """Of these subpackages, or of the whole package."""
    root = Path(__file__).parent
    found = (path for name in packages or ["."] for path in (root / name).rglob("*"))
    paths = sorted(path for path in found if path.suffix in (".py", ".json"))
    return hashlib.blake2b(b"".join(path.read_bytes() for path in paths), digest_size=8).hexdigest()
