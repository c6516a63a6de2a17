"""Finding a watermark's key. No message here may quote one."""

import os
import re
from pathlib import Path

from provenance.config.folders import config_folder, write_privately
from provenance.errors import ProvenanceError

NAME_PATTERN = r"(?a)\w[\w.-]{0,63}"
DEMO_NAME = "provenance-demo"
_DEMO_KEY = 7_320_508_075_688_773


class NoKeyError(ProvenanceError):
    pass


def key_file(name: str) -> Path:
    return config_folder() / "keys" / name


def key_variable(name: str) -> str:
    return "PROVENANCE_KEY_" + re.sub(r"\W", "_", name.upper())


def find_key(name: str) -> int:
    """The key of the profile with this name."""
    if name == DEMO_NAME:
        return _DEMO_KEY
    for variable in (key_variable(name), "PROVENANCE_KEY"):
        if text := os.environ.get(variable):
            return _parse(text, variable)
    path = key_file(name)
    if not path.exists():
        raise NoKeyError(
            f"no key for the watermark '{name}'. Set {key_variable(name)} or PROVENANCE_KEY, "
            f"or put the key in {path}, readable by you alone (chmod 600)."
        )
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise ProvenanceError(f"others can read the key file. Run: chmod 600 {path}")
    return _parse(path.read_text(encoding="utf-8-sig", errors="replace"), str(path))


def store_key(name: str, text: str) -> None:
    """Write the key file in one step, readable by its owner alone."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise ProvenanceError(f"'{name}' is not a watermark's name.")
    _parse(text, "the input")
    path = key_file(name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_privately(path, text.strip() + "\n")


def _parse(text: str, origin: str) -> int:
    text = text.strip().lower()
    if re.fullmatch(r"[0-9]{1,20}|0x[0-9a-f]{1,16}", text):
        key = int(text, 16 if text.startswith("0x") else 10)
        if key < 2**64:
            return key
    raise ProvenanceError(
        f"the key in {origin} is not a whole number below 2^64. "
        "Give the assistant's own key, in decimal or as 0x and hexadecimal digits."
    )
