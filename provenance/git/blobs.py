"""The spans in files that git stores."""

import functools
import math
import re
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from provenance.errors import UnusableSourceError
from provenance.git.repository import Entry, Repository
from provenance.source.files import bytes_needed, read_spans
from provenance.source.names import (
    OUT_OF_TIME,
    SOURCE_SUFFIXES,
    SYMBOLIC_LINK,
    may_be_python,
    suffix,
)
from provenance.source.spans import Span

_PARSED_BLOBS_KEPT = 128
_BYTES_A_SECOND = 2**21
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\s+oid sha256:((\w\w)(\w\w)\w{60})\s")
_CODING_LINE = re.compile(rb"(?:.*\n)?.*coding[:=]")

Identity = tuple[str, str]
"""Name and fingerprint."""


class _Parsed(NamedTuple):
    spans: list[Span] | None
    by_identity: dict[Identity, Span]
    ignored: set[Identity]
    reason_to_skip: str | None = None


_NOTHING = _Parsed(None, {}, set())


class Blobs:
    def __init__(
        self,
        repository: Repository,
        is_reencoded: Callable[[str], bool] = lambda _: False,
        seconds: float | None = None,
    ) -> None:
        """With `seconds`, a file that would take more of the processor than is left is skipped."""
        self.repository, self._is_reencoded = repository, is_reencoded
        self._seconds_left = math.inf if seconds is None else seconds
        self._recent = functools.lru_cache(None if seconds else _PARSED_BLOBS_KEPT)(self._timed)
        self.ran_out_of_time = False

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
        if entry.is_link and suffix(entry.path) in SOURCE_SUFFIXES:
            return _NOTHING._replace(reason_to_skip=SYMBOLIC_LINK)
        return self._recent(entry) if entry.is_file and may_be_python(entry.path) else _NOTHING

    def _timed(self, entry: Entry) -> _Parsed:
        started = time.thread_time()
        try:
            spans = self._read(entry)
        except UnusableSourceError as error:
            return _NOTHING._replace(reason_to_skip=str(error))
        finally:
            self._seconds_left -= time.thread_time() - started
        named = {(span.name, span.fingerprint): span for span in spans or ()}
        ignored = {name for name, span in named.items() if span.ignore_reason is not None}
        return _Parsed(spans, named, ignored)

    def _read(self, entry: Entry) -> list[Span] | None:
        content = self._content(entry) if self._seconds_left > 0 else b""
        is_source = suffix(entry.path) in SOURCE_SUFFIXES
        if self._seconds_left <= is_source * len(content) / _BYTES_A_SECOND:
            self.ran_out_of_time = True
            raise UnusableSourceError(OUT_OF_TIME)
        is_in_doubt = not content.isascii() and _CODING_LINE.match(content)
        is_utf8 = is_in_doubt and self._is_reencoded(entry.path)
        return read_spans(entry.path, content, "utf-8" if is_utf8 else None)

    def _content(self, entry: Entry) -> bytes:
        """For a file in git LFS, what its pointer stands for, if that has been fetched."""
        content = self.repository.read(entry, bytes_needed(entry.path))
        if pointer := _LFS_POINTER.match(content):
            id, *folders = map(bytes.decode, pointer.groups())
            path = self.repository.common_folder.joinpath("lfs", "objects", *folders, id)
            if path.is_file():
                with path.open("rb") as file:
                    return file.read(bytes_needed(entry.path))
        return content
