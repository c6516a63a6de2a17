import getpass
import os
import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from provenance import process
from provenance.analysis.setup import Setup, model_folders
from provenance.analysis.watermark import watermarks_of
from provenance.config.digests import check_value
from provenance.config.endpoint import find_endpoint
from provenance.config.keys import (
    DEMO_NAME,
    key_file,
    parse_key,
    require_no_other_key,
    require_own_key,
    store_key,
    stored_key,
)
from provenance.config.marks import has_plug_in
from provenance.config.settings import DEFAULT_SCORER, Profile, Settings, parse_profile
from provenance.errors import ProvenanceError
from provenance.escaping import printable
from provenance.onboarding.checks import (
    State,
    check_model,
    public_key_warning,
    undetectable,
    where_code_goes,
)
from provenance.onboarding.plug_in import plug_in_steps
from provenance.onboarding.profile_file import addition, profiles_in, project_config, set_endpoint
from provenance.onboarding.servers import read_server_config, switch_on
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import PRESETS

_DEFAULT_GENERATOR = "letters"
_FLAGS = ("name", "generator", "model", "scorer", "temperature", "rng")


def run(arguments: Namespace) -> int:
    """Nothing is written until everything has been checked."""
    path = arguments.config or project_config()
    values = {name: value for name in _FLAGS if (value := getattr(arguments, name)) is not None}
    given_key = None
    if arguments.watermark_config:
        text = _server_config(arguments.watermark_config)
        from_server, given_key = read_server_config(text, arguments.generator)
        values |= from_server
    profile, values = _profile(path, values)
    if cause := undetectable(profile):
        raise ProvenanceError(cause)
    key, is_new = _key(profile, arguments, given_key, is_first=bool(values))
    parsed = parse_key(key, profile, "that key")
    require_no_other_key(key, profile)
    require_own_key(key, profile, "that key")
    added = addition(path, values | {"key-check": check_value(parsed)}) if values else b""
    endpoint = find_endpoint(arguments.scorer_endpoint)
    if not arguments.no_download:
        folders = model_folders(profile, download=True, weights=not endpoint)
        setup = Setup(Settings((profile,)), (key,), folders, endpoint=endpoint).on_server()
        check = check_model(*watermarks_of(setup))
        if check.state == State.FAILED:
            raise ProvenanceError(check.message)
        _say(check.message)

    store_key(profile.name, key)
    _say(f"The key of '{profile.name}' is in {key_file(profile.name)}, for you alone to read.")
    if added:
        with path.open("ab") as file:
            file.write(added)
        _say(f"Added the profile to {path}.")
    if arguments.scorer_endpoint:
        _say(f"The scorer's endpoint is set in {set_endpoint(endpoint)}.")
    if endpoint:
        _say(f"Note: {where_code_goes(endpoint)}.")
    if warning := public_key_warning(profile, key):
        _say(f"Warning: {warning}.")
    for variable in (profile.key_variable, "PROVENANCE_KEY"):
        if process.variable(variable).strip() not in ("", key):
            _say(f"Warning: {variable} holds another key, which comes first. Unset it.")
    if has_plug_in(profile):
        _say(f"\n{plug_in_steps(profile, key)}")
    elif is_new:
        _say("\nCopy the file named below to the server, and switch the watermark on:\n")
        _say(f"  {switch_on(profile, key)}")
    _say("\nThen prove the set-up with `provenance doctor --endpoint URL`, or `doctor SAMPLE.py`.")
    return 0


def _say(text: str) -> None:
    print(printable(text, keep="\n"))


def _server_config(source: str) -> str:
    if source == "-":
        return sys.stdin.read()
    if not source.lstrip().startswith("{"):
        if not os.path.isfile(source):  # Not quoted back: it may be mistyped JSON with a key.
            raise ProvenanceError("--watermark-config is neither a JSON object nor a file.")
        return Path(source).read_text(encoding="utf-8-sig", errors="replace")
    if '"key"' in source or '"keys"' in source:
        _say("Warning: that key is now in your shell's history. A file or - avoids this.")
    return source


def _profile(path: Path, values: dict[str, Any]) -> tuple[Profile, dict[str, Any]]:
    """The profile, and the settings to write for it: none if it is there already."""
    known = {profile.name: profile for profile in profiles_in(path)}
    if not values and known:  # A teammate's project, which lacks only the key.
        values = {"name": next(iter(known))}
    name = values.get("name", Profile.name)
    if name == DEMO_NAME:
        raise ProvenanceError("that is the demo's profile. Give yours another --name.")
    if name in known and values.keys() == {"name"}:
        return known[name], {}

    generator = values.setdefault("generator", _DEFAULT_GENERATOR)
    preset = PRESETS.get(generator)
    if preset and not preset.is_keyed_on_tokens:
        values.setdefault("scorer", DEFAULT_SCORER)  # So that the team's results never drift.
    elif preset and "model" not in values:
        values["model"] = _ask("The assistant's model, by Hugging Face name or folder", "--model")
        if "scorer" not in values and (
            scorer := _ask("A smaller scorer, none, or Enter for that model", "")
        ):
            values["scorer"] = scorer
    for setting in ("model", "scorer"):  # In the file, a folder is relative to the file.
        if os.path.isdir(folder := values.get(setting, "")) and not os.path.isabs(folder):
            values[setting] = os.path.relpath(folder, path.parent)
    values = {"name": name, "generator": values["generator"]} | values
    profile = parse_profile(values, path)
    if name not in known:
        return profile, values
    if _resolved(known[name]) != _resolved(profile):
        raise ProvenanceError(
            f"{path} has another profile named '{name}'. Edit it, or pass --name."
        )
    return known[name], {}


def _resolved(profile: Profile) -> Profile:
    return replace(profile, key_check=None, scorer=profile.scorer_name)


def _ask(question: str, flag: str) -> str:
    try:
        if sys.stdin.isatty():
            return input(f"{question}: ").strip()
    except EOFError:
        pass
    raise ProvenanceError(f"pass {flag}, or run this in a terminal to be asked.")


def _key(
    profile: Profile, arguments: Namespace, given: str | None, is_first: bool
) -> tuple[str, bool]:
    """The key, and whether it is new."""
    if profile.generator == "tgi":
        if arguments.new_key:
            raise ProvenanceError("TGI's key is fixed in its code. Leave out --new-key.")
        return profile.preset.default_keys[0], False
    if arguments.key_stdin:
        return sys.stdin.read().strip(), False
    if not arguments.new_key:
        variables = process.variable(profile.key_variable) or process.variable("PROVENANCE_KEY")
        if key := given or variables or stored_key(profile.name):
            return key.strip(), False
        if is_first and profile.generator == _DEFAULT_GENERATOR:
            return KEY_FORMATS[profile.preset.key_format].new(), True  # No server has it yet.
        if not sys.stdin.isatty():
            raise ProvenanceError("give the assistant's key with --key-stdin, or pass --new-key.")
        if key := getpass.getpass("The assistant's key, or Enter to make a new one: ").strip():
            return key, False
    return KEY_FORMATS[profile.preset.key_format].new(), True
