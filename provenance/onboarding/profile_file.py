"""Changing a config file, and leaving every other byte as it was."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from provenance.config.endpoint import NO_ENDPOINT, Endpoint
from provenance.config.folders import config_folder, write_atomically
from provenance.config.lookup import files_above
from provenance.config.settings import (
    ENDPOINT_SETTING,
    FILE_NAME,
    Profile,
    our_table,
    parse_profile,
    parse_settings,
    parse_table,
)
from provenance.errors import ProvenanceError


def project_config() -> Path:
    """The file that applies here, or else a new one. Never the user's own."""
    in_use = (path for path in files_above(Path.cwd()) if _table(path) is not None)
    return next(in_use, Path(FILE_NAME))


def profiles_in(path: Path) -> tuple[Profile, ...]:
    table = _table(path)
    return parse_settings(table, path).profiles if table and "watermark" in table else ()


def _table(path: Path) -> dict[str, Any] | None:
    return parse_table(path.read_bytes(), path) if path.is_file() else None


def toml_lines(values: Mapping[str, Any]) -> list[str]:
    return [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]


def addition(path: Path, values: Mapping[str, Any]) -> bytes:
    """What to append to the file, proven to give this profile and keep the others."""
    old = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
    is_shared = path.name == "pyproject.toml" or "tool" in tomllib.loads(old)
    lines = [f"[[{'tool.provenance.' * is_shared}watermark]]", *toml_lines(values), ""]
    gap = [""] * (0 if not old else 1 if old.endswith("\n") else 2)
    added = ("\r\n" if "\r\n" in old else "\n").join(gap + lines)
    try:
        profiles = parse_settings(our_table(tomllib.loads(old + added), path) or {}, path).profiles
    except tomllib.TOMLDecodeError:
        profiles = ()
    if profiles != (*profiles_in(path), parse_profile(values, path)):
        raise ProvenanceError(f"{path} cannot take another table. Add this by hand:\n{added}")
    return added.encode()


def set_values(path: Path, name: str, values: Mapping[str, Any]) -> None:
    """In the profile of this name. None removes a setting."""
    with _editing(path) as ours:
        for table in ours["watermark"]:
            if table.get("name", Profile.name) == name:
                for setting, value in values.items():
                    if value is None:
                        table.pop(setting, None)
                    else:
                        table[setting] = value


def set_endpoint(endpoint: Endpoint | None) -> Path:
    """In the user's own config."""
    path = config_folder() / FILE_NAME
    _table(path)  # A broken file is told as such.
    path.parent.mkdir(parents=True, exist_ok=True)
    with _editing(path) as ours:
        ours[ENDPOINT_SETTING] = endpoint.url if endpoint else NO_ENDPOINT
    return path


@contextmanager
def _editing(path: Path) -> Iterator[dict[str, Any]]:
    old = path.read_bytes().decode() if path.exists() else ""
    mark = "\ufeff" * old.startswith("\ufeff")
    document = tomlkit.parse(old.removeprefix(mark).replace("\r\n", "\n"))
    ours = our_table(document, path)
    yield {} if ours is None else ours
    new = document.as_string()
    write_atomically(path, mark + (new.replace("\n", "\r\n") if "\r\n" in old else new))
