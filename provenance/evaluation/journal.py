"""Results that survive an interrupt."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any


class Journal:
    """JSON lines that are only ever added to. A line that was cut off is passed over."""

    def __init__(self, path: Path, key_field: str) -> None:
        self._path, self._key_field = path, key_field
        self.rows: dict[str, dict[str, Any]] = {}
        saved = path.read_bytes() if path.exists() else b""
        self._is_torn = saved[-1:] not in (b"", b"\n")
        for line in saved.split(b"\n"):
            with suppress(ValueError):
                row = json.loads(line)
                self.rows[row[key_field]] = row

    def add(self, row: dict[str, Any]) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write("\n" * self._is_torn + json.dumps(row) + "\n")
        self._is_torn = False
        self.rows[row[self._key_field]] = row
