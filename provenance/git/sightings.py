"""What whole trees hold. Each file's spans are cached, so a tree costs only its new files."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from provenance.cache import Cache, address
from provenance.flow import chunks
from provenance.git.blobs import Blobs
from provenance.git.lineage import Identity
from provenance.git.repository import Entry
from provenance.identity import code_digest
from provenance.source.names import may_be_python, suffix
from provenance.source.units import Place

_FILES_AT_ONCE = 500


class Sighting(NamedTuple):
    """A span in some tree, without its text."""

    path: str
    fingerprint: str
    loose_fingerprint: str
    ignore_reason: str | None
    position: list[Any]

    @property
    def place(self) -> Place:
        return Place(self.path, *self.position)

    @property
    def key(self) -> Identity:
        return self.path, self.place.name, self.fingerprint


def sightings(entries: Iterable[Entry], blobs: Blobs, cache: Cache) -> Iterator[Sighting]:
    files = dict.fromkeys(it for it in entries if it.is_file and may_be_python(it.path))
    code = code_digest("source", "git")
    for some in chunks(files, lambda _: 1, _FILES_AT_ONCE):
        addresses = [address(f"{code} {suffix(it.path)} {it.blob}") for it in some]
        known, new = cache.get_bulk(addresses), {}
        for entry, at in zip(some, addresses, strict=True):
            rows = json.loads(known[at]) if at in known else _rows(entry, blobs)
            if at not in known and not blobs.reason_to_skip(entry):
                new[at] = json.dumps(rows).encode()
            yield from (Sighting(entry.path, *row) for row in rows)
        if new:
            cache.put_bulk(new)


def _rows(entry: Entry, blobs: Blobs) -> list[Any]:
    return [
        (
            it.fingerprint,
            it.loose_fingerprint,
            it.ignore_reason,
            Place.of("", it)[1:],
        )
        for it in blobs.spans(entry)
    ]
