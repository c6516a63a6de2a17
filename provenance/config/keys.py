"""Finding and storing a watermark's key. No message here may quote one."""

import os
import re
from pathlib import Path

from provenance import process
from provenance.config.digests import passes
from provenance.config.folders import config_folder, write_privately
from provenance.config.settings import NAME_PATTERN, Profile, Settings
from provenance.errors import ProvenanceError
from provenance.schemes.key_formats import KEY_FORMATS, Key

SHARED_VARIABLE = "PROVENANCE_KEY"
DEMO_NAME = "provenance-demo"
DEMO_KEY = "7320508075688773"
LONG_DEMO_KEY = 2 * DEMO_KEY


class NoKeyError(ProvenanceError):
    pass


class WrongKeyError(NoKeyError):
    pass


def key_file(name: str) -> Path:
    return config_folder() / "keys" / name


def find_key(profile: Profile, settings: Settings) -> str:
    return locate_key(profile, settings)[0]


def locate_key(profile: Profile, settings: Settings) -> tuple[str, str]:
    """The key as it is written, and where it was found."""
    key, origin = _look_for_key(profile, is_alone=len(settings.profiles) < 2)
    require_own_key(key, profile, f"the key in {origin}")
    return key, origin


def require_own_key(key: str, profile: Profile, what: str) -> None:
    parsed = parse_key(key, profile, what)
    if profile.key_check and not passes(profile.key_check, parsed):
        raise WrongKeyError(
            f"{what} is not the one that the watermark '{profile.name}' was set up with, so it "
            "would find nothing. Check it for a typing error. A new key needs a new profile."
        )


def require_no_other_key(key: str, profile: Profile) -> None:
    """Before it is stored. The file may be another project's, under the same profile name."""
    parse, earlier = KEY_FORMATS[profile.preset.key_format].parse, stored_key(profile.name)
    if earlier and parse(earlier) != parse(key):
        raise ProvenanceError(
            f"{key_file(profile.name)} holds another key, and code marked with it could no longer "
            "be found. Check yours, give the profile another name, or move that file away first."
        )


def _look_for_key(profile: Profile, is_alone: bool) -> tuple[str, str]:
    if profile.name == DEMO_NAME:
        return LONG_DEMO_KEY if profile.preset.key_format == "128 bits" else DEMO_KEY, "the demo"
    if own := process.variable(profile.key_variable).strip():
        return own, profile.key_variable
    path, shared = key_file(profile.name), process.variable(SHARED_VARIABLE).strip()
    # The variable names no profile, so it overrides a key file only if it can mean no other.
    if shared and (not path.exists() or (is_alone and shared not in _other_keys(path))):
        return shared, SHARED_VARIABLE
    if stored := stored_key(profile.name):
        return stored, str(path)
    raise NoKeyError(
        f"no key for the watermark '{profile.name}'. Run `provenance init`, set "
        f"{profile.key_variable} or PROVENANCE_KEY, or put it in {path} for you alone to read."
    )


def _other_keys(path: Path) -> set[str]:
    others = (other for other in path.parent.iterdir() if other != path and other.is_file())
    return set(map(_read, others))


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace").strip()


def stored_key(name: str) -> str | None:
    path = key_file(name)
    if not path.exists():
        return None
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise ProvenanceError(f"others can read the key file. Run: chmod 600 {path}")
    return _read(path)


def store_key(name: str, text: str) -> None:
    """Write the key file in one step, readable by its owner alone."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise ProvenanceError(f"'{name}' is not a watermark's name.")
    if not text.strip():
        raise ProvenanceError("the key is empty.")
    path = key_file(name)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_privately(path, text.strip() + "\n")


def store_server_config(name: str, text: str) -> Path:
    """A file for the server, with the key in it."""
    path = config_folder() / "servers" / f"{name}.json"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_privately(path, text)
    return path


def parse_key(text: str, profile: Profile, what: str) -> Key:
    format = KEY_FORMATS[profile.preset.key_format]
    key = format.parse(text)
    if key is None:
        raise ProvenanceError(f"{what} is not one for {profile.generator}. Give {format.expected}.")
    return key


def what_calibration_depends_on(profile: Profile, key: str) -> object:
    """A folder goes by its own name, which is the same on every machine."""
    models = [name and Path(name).name for name in (profile.tokenizer_name, profile.scorer_name)]
    return parse_key(key, profile, "the key"), profile.generator, models
