"""From the bytes of a file to the spans in it."""

import json
import re
import tokenize
from collections.abc import Iterator
from typing import Any

from provenance.errors import UnusableSourceError
from provenance.source.names import IN_LFS, NOT_PYTHON, NOTEBOOK_SUFFIX, may_be_python, suffix
from provenance.source.pieces import find_spans
from provenance.source.spans import Span

MAX_SOURCE_BYTES = 2 * 2**20
MAX_NOTEBOOK_BYTES = 32 * 2**20
_MOST_NOTEBOOK_VALUES = 4_000_000
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_PYTHON_KERNEL = re.compile(r"(?i)python|pyspark|\.py\b")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|\Z)")
_SHEBANG = re.compile(rb"(\xef\xbb\xbf)?#!.*\b(python|pypy|uv run)")


def bytes_needed(path: str) -> int:
    """Enough to hold the file, or to know that it is past the limit."""
    return 1 + (MAX_NOTEBOOK_BYTES if suffix(path) == NOTEBOOK_SUFFIX else MAX_SOURCE_BYTES)


def read_spans(path: str, data: bytes, encoding: str | None = None) -> list[Span] | None:
    """The spans of a file, or None if it is not Python. `encoding` overrides a coding line."""
    if not may_be_python(path) or not (suffix(path) or _SHEBANG.match(data[:256])):
        return None
    if data.startswith(_LFS_POINTER):
        raise UnusableSourceError(IN_LFS)
    if suffix(path) != NOTEBOOK_SUFFIX:
        return text_spans(decode_source(data, encoding))
    _check_size(len(data), MAX_NOTEBOOK_BYTES)
    if sum(map(data.count, b",[{")) > _MOST_NOTEBOOK_VALUES:
        raise UnusableSourceError(f"more JSON values than the limit of {_MOST_NOTEBOOK_VALUES:,}")
    cells = list(_code_cells(data))
    _check_size(sum(len(text) for _, text in cells), MAX_SOURCE_BYTES)
    return [span for number, text in cells for span in text_spans(text, number)]


def source_spans(data: bytes) -> list[Span]:
    """The spans of what is known to be Python source."""
    return text_spans(decode_source(data))


def decode_source(data: bytes, encoding: str | None = None) -> str:
    """As Python would, with LF line ends."""
    _check_size(len(data), MAX_SOURCE_BYTES)
    try:
        lines = (line[0] for line in _LINE.finditer(data))
        return _with_lf(data.decode(encoding or tokenize.detect_encoding(lines.__next__)[0]))
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise UnusableSourceError(f"cannot be decoded: {error}") from error


def text_spans(text: str, cell: int | None = None) -> list[Span]:
    """The spans of decoded source, such as an editor's buffer."""
    _check_size(len(text), MAX_SOURCE_BYTES)
    if "\0" in text:
        raise UnusableSourceError("holds NUL bytes, so it is not Python source")
    sound = text.removeprefix("\ufeff").encode(errors="replace").decode()  # No lone surrogates.
    return find_spans(_with_lf(sound), cell)


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise UnusableSourceError(f"larger than the limit of {limit // 2**20} MiB")


def _code_cells(data: bytes) -> Iterator[tuple[int, str]]:
    try:
        notebook = json.loads(data)
        if not _is_python(notebook.get("metadata") or {}):
            raise UnusableSourceError(NOT_PYTHON)
        for number, cell in enumerate(notebook["cells"], start=1):
            if cell["cell_type"] == "code":
                yield number, "".join(cell["source"])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UnusableSourceError(f"not a Jupyter notebook of format 4: {error}") from error


def _is_python(metadata: dict[str, Any]) -> bool:
    """Unless it names a language, and nothing that it says of that points to Python."""
    kernel, language = (metadata.get(name) or {} for name in ("kernelspec", "language_info"))
    is_named = kernel.get("language") or language.get("name")
    return not is_named or bool(_PYTHON_KERNEL.search(f"{kernel.get('language')} {language}"))
