"""The comment that takes a function out of the report."""

import re

from provenance.source.indentation import comments_in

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
    found = next(filter(None, map(_IGNORE.search, comments_in(text))), None)
    return (found[1] or "").strip() if found else None
