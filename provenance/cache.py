"""Results on disk, addressed by a digest of everything that went into them."""

import hashlib
import json
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

_log = logging.getLogger(__name__)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_WAIT_SECONDS = 30
_REST_SECONDS = 600
_SEALED_KEPT = 50_000
_SEALED_IN_MEMORY = 8192
_NONCE = 12


class Cache:
    """Safe for several processes. A damaged cache is rebuilt, and an unusable one left alone."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "results.sqlite3" if folder else None
        self._resting_until = 0.0
        self._in_memory: dict[bytes, bytes] = {}

    def get(self, addresses: Sequence[bytes]) -> dict[bytes, Any]:
        found = self._read("results", addresses)
        return dict(zip(found, json.loads(b"[%s]" % b",".join(found.values())), strict=True))

    def put(self, results: Mapping[bytes, Any]) -> None:
        values = {address: json.dumps(result).encode() for address, result in results.items()}
        self._write("results", values)

    def unseal(self, secrets: Sequence[bytes]) -> dict[bytes, bytes]:
        by_address = {_address_of(secret): secret for secret in secrets}
        found = self._read("sealed", list(by_address))
        found |= {at: value for at in by_address if (value := self._in_memory.get(at))}
        return {
            by_address[at]: zlib.decompress(_masked(value[_NONCE:], by_address[at], value[:_NONCE]))
            for at, value in found.items()
        }

    def seal(self, values: Mapping[bytes, bytes]) -> None:
        """For what tells of the source: only someone who has its secret can find or read a value.

        The oldest are dropped in time. Without a usable cache, the newest stay in memory.
        """
        sealed = {_address_of(secret): _sealed(value, secret) for secret, value in values.items()}
        if not self._write("sealed", sealed):
            self._in_memory.update(sealed)
            for oldest in list(self._in_memory)[:-_SEALED_IN_MEMORY]:
                self._in_memory.pop(oldest, None)

    def _read(self, table: str, addresses: Sequence[bytes]) -> dict[bytes, bytes]:
        found = {}

        def read(database: sqlite3.Connection) -> None:
            for start in range(0, len(addresses), 500):
                some = addresses[start : start + 500]
                query = (
                    f"SELECT address, CAST(value AS BLOB), checksum FROM {table} "
                    f"WHERE address IN ({','.join('?' * len(some))})"
                )
                for address, value, checksum in database.execute(query, some):
                    if checksum == zlib.crc32(address + (value or b"")):
                        found[address] = value

        self._transact(read)
        return found

    def _write(self, table: str, values: Mapping[bytes, bytes]) -> bool:
        rows = [(address, value, zlib.crc32(address + value)) for address, value in values.items()]

        def write(database: sqlite3.Connection) -> None:
            database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?, ?)", rows)
            if table == "sealed":
                newest = "(SELECT max(rowid) FROM sealed)"
                database.execute(f"DELETE FROM sealed WHERE rowid < {newest} - {_SEALED_KEPT}")

        return self._transact(write)

    def _transact(self, work: Callable[[sqlite3.Connection], object]) -> bool:
        if self._path is None or time.monotonic() < self._resting_until:
            return False
        try:
            try:
                _run(self._path, work)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in _DAMAGE:
                    raise
                _log.warning("the cache was damaged, and is being rebuilt")
                self._path.unlink(missing_ok=True)
                _run(self._path, work)
        except (sqlite3.Error, OSError) as error:
            _log.warning("going on without the cache at %s: %s", self._path, error)
            self._resting_until = time.monotonic() + _REST_SECONDS
            return False
        return True


def _address_of(secret: bytes) -> bytes:
    return hashlib.blake2b(secret, digest_size=20).digest()


def _sealed(value: bytes, secret: bytes) -> bytes:
    nonce = os.urandom(_NONCE)
    return nonce + _masked(zlib.compress(value, 1), secret, nonce)


def _masked(data: bytes, secret: bytes, nonce: bytes) -> bytes:
    mask = hashlib.shake_256(nonce + secret).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(mask)).to_bytes(len(data))


def _run(path: Path, work: Callable[[sqlite3.Connection], object]) -> None:
    # A connection for each transaction, so that none outlives a file that was rebuilt.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    database = sqlite3.connect(path, timeout=_WAIT_SECONDS)
    try:
        database.execute("PRAGMA synchronous = OFF")
        columns = "(address BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"
        database.execute(f"CREATE TABLE IF NOT EXISTS results {columns} WITHOUT ROWID")
        database.execute(f"CREATE TABLE IF NOT EXISTS sealed {columns}")
        with database:
            work(database)
    finally:
        database.close()
