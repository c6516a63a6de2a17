"""Cache addresses, which cover everything that affects a result."""

import dataclasses
import hashlib
import json
from collections.abc import Sequence

from provenance.analysis.watermark import Watermark
from provenance.identity import code_digest

_PACKAGES_BEHIND_RESULTS = ("analysis", "models", "schemes", "scoring")


def setup_digest(watermarks: Sequence[Watermark], device: str, dtype: str) -> bytes:
    setup = [
        (
            dataclasses.asdict(watermark.profile) | {"calibration": None},
            watermark.files.identity(weights=False),
            watermark.scorer_files and watermark.scorer_files.identity(weights=True),
        )
        for watermark in watermarks
    ]
    public = [code_digest(*_PACKAGES_BEHIND_RESULTS), setup, device, dtype]
    return slow_digest(public, [watermark.key for watermark in watermarks])


def slow_digest(public: object, keys: object) -> bytes:
    """Through scrypt, so that what is stored is no quick way to test guesses at a key."""
    secret, salt = (json.dumps(value).encode() for value in (keys, public))
    return hashlib.scrypt(secret, salt=salt, n=2**14, r=8, p=1, dklen=32)


def address(setup: bytes, name: str) -> bytes:
    return hashlib.blake2b(name.encode(), key=setup, digest_size=20).digest()
