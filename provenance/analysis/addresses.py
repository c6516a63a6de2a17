"""Cache addresses, which cover everything that affects a result."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence

from provenance.analysis.watermark import Watermark
from provenance.evidence import Excerpt
from provenance.identity import code_digest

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
    salt = json.dumps([code_digest(*_PACKAGES_BEHIND_RESULTS), setup, device, dtype]).encode()
    keys = json.dumps([watermark.key for watermark in watermarks]).encode()
    return hashlib.scrypt(keys, salt=salt, n=2**14, r=8, p=1, dklen=32)


def address(setup: bytes, excerpt: Excerpt) -> bytes:
    return hashlib.blake2b(json.dumps(excerpt).encode(), key=setup, digest_size=20).digest()
