"""The spans in files that git stores."""

import functools
from typing import NamedTuple

from provenance.errors import UnusableSourceError
from provenance.git.repository import Entry, Repository
from provenance.source.files import bytes_needed, read_spans
from provenance.source.names import SOURCE_SUFFIXES, SYMBOLIC_LINK, may_be_python, suffix
from provenance.source.spans import Span

_PARSED_BLOBS_KEPT = 128


class Located(NamedTuple):
    path: str
    span: Span

    @property
    def key(self) -> tuple[str, str, bytes]:
        return self.path, self.span.name, self.span.fingerprint


class _Parsed(NamedTuple):
    spans: list[Span] | None = None
    reason_to_skip: str | None = None


class Blobs:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._recent = functools.lru_cache(_PARSED_BLOBS_KEPT)(self._read)

    def spans(self, entry: Entry) -> list[Located]:
        return [Located(entry.path, span) for span in self._parse(entry).spans or []]

    def is_python(self, entry: Entry) -> bool:
        return self._parse(entry).spans is not None

    def reason_to_skip(self, entry: Entry) -> str | None:
        return self._parse(entry).reason_to_skip

    def _parse(self, entry: Entry) -> _Parsed:
        return self._recent(entry) if may_be_python(entry.path) else _Parsed()

    def _read(self, entry: Entry) -> _Parsed:
        if entry.is_link and suffix(entry.path) in SOURCE_SUFFIXES:
            return _Parsed(reason_to_skip=SYMBOLIC_LINK)
        if not entry.is_file:
            return _Parsed()
        try:
            content = self._repository.read(entry, bytes_needed(entry.path))
            return _Parsed(read_spans(entry.path, content))
        except UnusableSourceError as error:
            return _Parsed(reason_to_skip=str(error))
