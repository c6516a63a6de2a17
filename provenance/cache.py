"""Results on disk, addressed by a digest of everything that went into them.

Nothing is encrypted. The file is its owner's alone, as the source that it tells of is.
"""

import hashlib
import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

_log = logging.getLogger(__name__)
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_TABLES = {
    name: f"CREATE TABLE {name} (address BLOB PRIMARY KEY, value BLOB, checksum INTEGER)"
    for name in ("results", "bulk")
}
_MOST_BYTES = 2**30
_WAIT_SECONDS = 30
_REST_SECONDS = 600
_BULK_IN_MEMORY = 8192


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

    def get_bulk(self, addresses: Sequence[bytes]) -> dict[bytes, bytes]:
        found = self._read("bulk", addresses)
        found |= {at: value for at in addresses if (value := self._in_memory.get(at))}
        return {address: zlib.decompress(value) for address, value in found.items()}

    def put_bulk(self, values: Mapping[bytes, bytes]) -> None:
        """For large values. Without a usable cache, the newest stay in memory."""
        packed = {address: zlib.compress(value, 1) for address, value in values.items()}
        if not self._write("bulk", packed):
            self._in_memory.update(packed)
            for oldest in list(self._in_memory)[:-_BULK_IN_MEMORY]:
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
            _prune(database)

        return self._transact(write)

    def _transact(self, work: Callable[[sqlite3.Connection], object]) -> bool:
        if self._path is None or time.monotonic() < self._resting_until:
            return False
        try:
            try:
                _run(self._path, work)
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
                    raise
                _log.warning("the cache was damaged, and is being rebuilt")
                self._path.unlink(missing_ok=True)
                _run(self._path, work)
        except (sqlite3.Error, OSError) as error:
            _log.warning("going on without the cache at %s: %s", self._path, error)
            self._resting_until = time.monotonic() + _REST_SECONDS
            return False
        return True


def address(name: str, within: bytes = b"") -> bytes:
    """`within` is a digest of what many results share."""
    return hashlib.blake2b(name.encode(errors="surrogatepass"), key=within, digest_size=20).digest()


def _run(path: Path, work: Callable[[sqlite3.Connection], object]) -> None:
    # A connection for each transaction, so that none outlives a file that was rebuilt.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    if path.stat().st_mode & 0o077:  # As after a copy, or a CI job's restoring it.
        path.chmod(0o600)
    with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        if _misshapen_tables(database):
            database.execute("BEGIN IMMEDIATE")  # Another process may be at the same task.
            for name in _misshapen_tables(database):
                database.execute(f"DROP TABLE IF EXISTS {name}")
                database.execute(_TABLES[name])
        work(database)


def _misshapen_tables(database: sqlite3.Connection) -> list[str]:
    found = dict(database.execute("SELECT name, sql FROM sqlite_master"))
    return [name for name, definition in _TABLES.items() if found.get(name) != definition]


def _prune(database: sqlite3.Connection) -> None:
    """Past the limit, the oldest quarter of each table goes."""
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    for table in _TABLES if (pages - free) * size > _MOST_BYTES else ():
        quarter = f"SELECT count(*) / 4 + 1 FROM {table}"
        oldest = f"SELECT rowid FROM {table} ORDER BY rowid LIMIT ({quarter})"
        database.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})")
