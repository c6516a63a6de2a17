"""A file of the fingerprints of accepted code."""

import json
import os
import re
from collections.abc import Container, Mapping
from pathlib import Path
from typing import NamedTuple

from provenance.config.folders import write_atomically
from provenance.errors import ProvenanceError

VERSION = 1


class BaselineEntry(NamedTuple):
    """Either fingerprint accepts a function. The path and name tell a reader what it was."""

    fingerprint: str
    path: str
    name: str
    loose_fingerprint: str = ""
    history: bool = False
    """It accepts a past version, so only a scan of the whole history can find it stale."""

    def is_among(self, fingerprints: Container[str]) -> bool:
        return self.fingerprint in fingerprints or self.loose_fingerprint in fingerprints

    def as_json(self) -> dict[str, object]:
        optional = self._field_defaults
        return {name: it for name, it in self._asdict().items() if it or name not in optional}


def read_baseline(path: Path) -> dict[str, BaselineEntry]:
    advice = "Mend it, or delete it and run `provenance baseline`."
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != VERSION:
            raise ProvenanceError(
                f"{path} has format version {saved['version']}. Upgrade provenance to read it."
            )
        entries = list(map(_entry, saved["entries"]))
    except OSError as error:
        raise ProvenanceError(f"cannot read the baseline {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise ProvenanceError(f"{path} is not a baseline: {error}. {advice}") from error
    if not all(re.fullmatch("[0-9a-f]{32}", entry.fingerprint) for entry in entries):
        raise ProvenanceError(f"{path} has a damaged fingerprint. {advice}")
    return {entry.fingerprint: entry for entry in entries}


def _entry(row: dict[str, object]) -> BaselineEntry:
    fingerprint, path, name = (str(row[field]) for field in ("fingerprint", "path", "name"))
    loose = str(row.get("loose_fingerprint", ""))
    return BaselineEntry(fingerprint, path, name, loose, row.get("history") is True)


def write_baseline(path: Path, entries: Mapping[str, BaselineEntry]) -> None:
    """An entry a line, so that branches seldom conflict."""
    rows = ",\n".join(f"    {json.dumps(entries[key].as_json())}" for key in sorted(entries))
    lines = ["{", f'  "version": {VERSION},', '  "entries": [', *[rows] * bool(rows), "  ]", "}"]
    write_atomically(path, "\n".join(lines) + "\n")


def from_baseline(file: str | Path, baseline: Path) -> str:
    """A path as a baseline gives it."""
    return Path(os.path.relpath(os.path.realpath(file), baseline.parent.resolve())).as_posix()
