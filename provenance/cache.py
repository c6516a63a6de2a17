"""Results on disk, addressed by a digest of everything that went into them."""

import json
import logging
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


class Cache:
    """Safe for several processes. A damaged cache is rebuilt, and an unusable one left alone."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder / "results.sqlite3" if folder else None
        self._resting_until = 0.0

    def get(self, addresses: Sequence[bytes]) -> dict[bytes, Any]:
        found = {}

        def read(database: sqlite3.Connection) -> None:
            query = "SELECT CAST(value AS BLOB), checksum FROM results WHERE address = ?"
            for address in addresses:
                for value, checksum in database.execute(query, (address,)):
                    if checksum == zlib.crc32(address + (value or b"")):
                        found[address] = json.loads(value)

        self._transact(read)
        return found

    def put(self, results: Mapping[bytes, Any]) -> None:
        values = {address: json.dumps(result).encode() for address, result in results.items()}
        rows = [(address, value, zlib.crc32(address + value)) for address, value in values.items()]
        statement = "INSERT OR REPLACE INTO results VALUES (?, ?, ?)"
        self._transact(lambda database: database.executemany(statement, rows))

    def _transact(self, work: Callable[[sqlite3.Connection], object]) -> None:
        if self._path is None or time.monotonic() < self._resting_until:
            return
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


def _run(path: Path, work: Callable[[sqlite3.Connection], object]) -> None:
    # A connection for each transaction, so that none outlives a file that was rebuilt.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    database = sqlite3.connect(path, timeout=_WAIT_SECONDS)
    try:
        database.execute("PRAGMA synchronous = OFF")
        database.execute(
            "CREATE TABLE IF NOT EXISTS results "
            "(address BLOB PRIMARY KEY, value BLOB, checksum INTEGER) WITHOUT ROWID"
        )
        with database:
            work(database)
    finally:
        database.close()
