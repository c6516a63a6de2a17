"""Digests of keys. They go through scrypt, so that none is a quick way to test guesses at a key."""

import functools
import hashlib
import json
import os

CHECK_PATTERN = "[0-9a-f]{8}-[0-9a-f]{6}"


def slow_digest(public: object, secret: object) -> bytes:
    return _scrypt(json.dumps(secret), json.dumps(public))


def check_value(secret: object, salt: str = "") -> str:
    """Fit to publish: with only 24 bits, it tells a typing error but singles out no long key."""
    salt = salt or os.urandom(4).hex()
    return f"{salt}-{slow_digest(salt, secret)[:3].hex()}"


def passes(check: str, secret: object) -> bool:
    return check == check_value(secret, check.partition("-")[0])


@functools.lru_cache(64)
def _scrypt(secret: str, salt: str) -> bytes:
    return hashlib.scrypt(secret.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=32)
