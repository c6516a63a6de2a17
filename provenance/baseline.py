"""A file of the fingerprints of accepted code."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from provenance.config.folders import write_atomically
from provenance.errors import ProvenanceError

VERSION = 1


class Entry(NamedTuple):
    """Only the fingerprint is matched. The rest tells a reader what it was."""

    fingerprint: str
    path: str
    name: str


def read_baseline(path: Path) -> dict[str, Entry]:
    advice = "Mend it, or delete it and run `provenance baseline`."
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != VERSION:
            raise ProvenanceError(
                f"{path} has format version {saved['version']}. Upgrade provenance to read it."
            )
        entries = [Entry(*(str(row[name]) for name in Entry._fields)) for row in saved["entries"]]
    except OSError as error:
        raise ProvenanceError(f"cannot read the baseline {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ProvenanceError(f"{path} is not a baseline: {error}. {advice}") from error
    if not all(re.fullmatch("[0-9a-f]{32}", entry.fingerprint) for entry in entries):
        raise ProvenanceError(f"{path} has a damaged fingerprint. {advice}")
    return {entry.fingerprint: entry for entry in entries}


def write_baseline(path: Path, entries: Mapping[str, Entry]) -> None:
    """An entry a line, so that branches seldom conflict."""
    rows = ",\n".join(f"    {json.dumps(entries[key]._asdict())}" for key in sorted(entries))
    lines = ["{", f'  "version": {VERSION},', '  "entries": [', *[rows] * bool(rows), "  ]", "}"]
    write_atomically(path, "\n".join(lines) + "\n")


def from_baseline(file: str | Path, baseline: Path) -> str:
    """A path as a baseline gives it."""
    return Path(os.path.relpath(file, baseline.absolute().parent)).as_posix()
