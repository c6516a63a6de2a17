"""Cache addresses, which cover everything that affects a result."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import provenance
from provenance.analysis.watermark import Watermark
from provenance.source.spans import Span

_PACKAGES_BEHIND_RESULTS = ("analysis", "models", "schemes", "scoring")


def setup_digest(watermarks: Sequence[Watermark], device: str, dtype: str) -> bytes:
    """Keys go in through scrypt, so that the cache is no quick way to test guesses at one."""
    setup = [
        (
            dataclasses.asdict(watermark.profile),
            watermark.files.identity(weights=False),
            watermark.scorer_files and watermark.scorer_files.identity(weights=True),
        )
        for watermark in watermarks
    ]
    salt = _code_digest() + json.dumps([setup, device, dtype]).encode()
    keys = json.dumps([watermark.key for watermark in watermarks]).encode()
    return hashlib.scrypt(keys, salt=salt, n=2**14, r=8, p=1, dklen=32)


def address(setup: bytes, span: Span) -> bytes:
    content = json.dumps([span.above, span.text, span.signature_length, span.head_length])
    return hashlib.blake2b(content.encode(), key=setup, digest_size=20).digest()


@functools.cache
def _code_digest() -> bytes:
    """Installs from git share a version number, so the code itself says when scoring changed."""
    root = Path(provenance.__file__).parent
    paths = sorted(path for name in _PACKAGES_BEHIND_RESULTS for path in (root / name).glob("*.py"))
    return hashlib.blake2b(b"".join(path.read_bytes() for path in paths)).digest()
