"""Finding and storing a watermark's key. No message here may quote one."""

import os
import re
from pathlib import Path

from provenance import process
from provenance.config.folders import config_folder, write_privately
from provenance.config.settings import NAME_PATTERN, Profile
from provenance.errors import ProvenanceError
from provenance.schemes.key_formats import KEY_FORMATS, Key

DEMO_NAME = "provenance-demo"
DEMO_KEY = "7320508075688773"


class NoKeyError(ProvenanceError):
    pass


def key_file(name: str) -> Path:
    return config_folder() / "keys" / name


def find_key(profile: Profile) -> str:
    return locate_key(profile)[0]


def locate_key(profile: Profile) -> tuple[str, str]:
    """The key as it is written, and where it was found."""
    key, origin = _look_for_key(profile)
    parse_key(key, profile, f"the key in {origin}")
    return key, origin


def _look_for_key(profile: Profile) -> tuple[str, str]:
    if profile.name == DEMO_NAME:
        return DEMO_KEY, "the demo"
    for variable in (profile.key_variable, "PROVENANCE_KEY"):
        if text := process.variable(variable):
            return text.strip(), variable
    path = key_file(profile.name)
    if stored := stored_key(profile.name):
        return stored, str(path)
    raise NoKeyError(
        f"no key for the watermark '{profile.name}'. Run `provenance init`, set "
        f"{profile.key_variable} or PROVENANCE_KEY, or put it in {path} for you alone to read."
    )


def stored_key(name: str) -> str | None:
    path = key_file(name)
    if not path.exists():
        return None
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise ProvenanceError(f"others can read the key file. Run: chmod 600 {path}")
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()


def store_key(name: str, text: str) -> None:
    """Write the key file in one step, readable by its owner alone."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise ProvenanceError(f"'{name}' is not a watermark's name.")
    if not text.strip():
        raise ProvenanceError("the key is empty.")
    path = key_file(name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_privately(path, text.strip() + "\n")


def parse_key(text: str, profile: Profile, what: str) -> Key:
    format = KEY_FORMATS[profile.preset.key_format]
    key = format.parse(text)
    if key is None:
        raise ProvenanceError(f"{what} is not one for {profile.generator}. Give {format.expected}.")
    return key
