"""The spans in files that git stores."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from provenance.errors import UnusableSourceError
from provenance.git.repository import Entry, Repository
from provenance.source.files import bytes_needed, read_spans
from provenance.source.names import SOURCE_SUFFIXES, SYMBOLIC_LINK, may_be_python, suffix
from provenance.source.spans import Span

_PARSED_BLOBS_KEPT = 128

Identity = tuple[str, str]
"""Name and fingerprint."""


class _Parsed(NamedTuple):
    spans: list[Span] | None
    by_identity: dict[Identity, Span]
    ignored: set[Identity]
    reason_to_skip: str | None = None


_NOTHING = _Parsed(None, {}, set())


class Blobs:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._recent = functools.lru_cache(_PARSED_BLOBS_KEPT)(self._read)

    def spans(self, entry: Entry) -> Sequence[Span]:
        return self._parse(entry).spans or ()

    def by_identity(self, entry: Entry) -> dict[Identity, Span]:
        return self._parse(entry).by_identity

    def ignored(self, entry: Entry) -> set[Identity]:
        return self._parse(entry).ignored

    def is_python(self, entry: Entry) -> bool:
        return self._parse(entry).spans is not None

    def reason_to_skip(self, entry: Entry) -> str | None:
        return self._parse(entry).reason_to_skip

    def _parse(self, entry: Entry) -> _Parsed:
        return self._recent(entry) if may_be_python(entry.path) else _NOTHING

    def _read(self, entry: Entry) -> _Parsed:
        if entry.is_link and suffix(entry.path) in SOURCE_SUFFIXES:
            return _NOTHING._replace(reason_to_skip=SYMBOLIC_LINK)
        if not entry.is_file:
            return _NOTHING
        try:
            spans = read_spans(entry.path, self._repository.read(entry, bytes_needed(entry.path)))
        except UnusableSourceError as error:
            return _NOTHING._replace(reason_to_skip=str(error))
        named = {(span.shape.name, span.shape.fingerprint): span for span in spans or ()}
        ignored = {name for name, span in named.items() if span.shape.ignore_reason is not None}
        return _Parsed(spans, named, ignored)
