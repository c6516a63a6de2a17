"""The comment that takes a function out of the report."""

import re
from collections.abc import Iterator

from provenance.source.definitions import STRING_OR_COMMENT

COMMENT = "# provenance: ignore"
_IGNORE = re.compile(r"#\s*provenance:\s*ignore(?:\s+(.*)|$)")


def is_ignore_line(line: str) -> bool:
    return bool(_IGNORE.match(line.lstrip()))


def ignore_reason(lines: list[str], header: range) -> str | None:
    """From a comment in the header's rows or the comment lines just above. May be empty."""
    first = header.start
    while first and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    text = "\n".join(lines[first : header.stop])
    if "provenance:" not in text:
        return None
    found = next(filter(None, map(_IGNORE.search, _comments(text))), None)
    return (found[1] or "").strip() if found else None


def _comments(text: str) -> Iterator[str]:
    pieces = (match[0] for match in STRING_OR_COMMENT.finditer(text.encode()))
    return (piece.decode() for piece in pieces if piece.startswith(b"#"))
