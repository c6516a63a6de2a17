"""The hook's results, kept in the git folder.

The last one is for the editor, which hides a passing hook's output. One that the daemon finishes
after its commit also waits, in a file of its own, to be shown at the next.
"""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from provenance.config.folders import write_privately

RECORD_NAME = "provenance-hook.json"


class HookRecord(NamedTuple):
    time: str
    text: str
    flagged: int
    complete: bool


def write_record(path: Path, text: str, flagged: int = 0, complete: bool = False) -> None:
    record = HookRecord(datetime.now(UTC).isoformat(), text, flagged, complete)
    write_privately(path, json.dumps(record._asdict()))


def read_record(path: Path) -> HookRecord | None:
    try:
        values = json.loads(path.read_bytes())
        time, text = str(values["time"]), str(values["text"])
        return HookRecord(time, text, int(values["flagged"]), bool(values["complete"]))
    except (OSError, ValueError, KeyError, TypeError):
        return None
