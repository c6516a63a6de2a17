"""Settings, checked once where they enter. A repository's config is untrusted input."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import Any

from provenance.config.digests import CHECK_PATTERN
from provenance.config.folders import config_folder
from provenance.errors import ProvenanceError
from provenance.schemes.presets import BOTH_STREAMS, PRESETS, Preset
from provenance.schemes.settings import (
    CONSTANTS,
    SHARE,
    Constants,
    Rule,
    between,
    number,
    one_of,
    rules_of,
    setting,
    text,
    whole_number,
)

FILE_NAME = "provenance.toml"
SHARED_FILE_NAME = "pyproject.toml"
NAME_PATTERN = r"(?a)\w[\w.-]{0,63}"
ENDPOINT_SETTING = "scorer-endpoint"
NO_SCORER = "none"
DEFAULT_NAME = "assistant"
DEFAULT_SCORER = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""For a mark that any model can score."""
EXAMPLE = """
    [[watermark]]
    name = "assistant"
    generator = "letters"
""".rstrip()


class NoProfileError(ProvenanceError):
    pass


_MODEL = text("a Hugging Face model's name or a folder", r"[^\0]+")
_PATTERNS = Rule(
    "a list of patterns, as in .gitignore",
    lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
)


@dataclass(frozen=True)
class Profile(Constants):
    """One assistant's watermark. None leaves a value to the preset or the model."""

    generator: str = setting(one_of(PRESETS), MISSING)
    model: str | None = setting(_MODEL)
    name: str = setting(
        text("up to 64 letters, digits, dots, '-' or '_'", NAME_PATTERN), DEFAULT_NAME
    )
    scorer: str | None = setting(_MODEL)
    temperature: float | None = setting(between(0, 10))
    top_k: int | None = setting(whole_number(0, 2**22))
    top_p: float | None = setting(number("above 0, up to 1", lambda value: 0 < value <= 1))
    vocabulary_size: int | None = setting(whole_number(100, 2**22))
    rng: str | None = setting(one_of(BOTH_STREAMS))
    cuda_threads: int | None = setting(whole_number(256, 2**24))
    calibration: float | None = setting(between(1, 1000))
    calibrated_for: str | None = setting(text("as `provenance calibrate` wrote it", CHECK_PATTERN))
    key_check: str | None = setting(
        text("as `provenance init` wrote it, not the key", CHECK_PATTERN)
    )

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these settings that have a value."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def preset(self) -> Preset:
        return PRESETS[self.generator]

    @property
    def effective_preset(self) -> Preset:
        """With this profile's constants in place of the usual ones."""
        return replace(self.preset, **self.given(*CONSTANTS))

    @property
    def key_variable(self) -> str:
        return "PROVENANCE_KEY_" + re.sub(r"\W", "_", self.name.upper())

    @property
    def scorer_name(self) -> str | None:
        """The model that weighs tokens, or None for a tokenizer-only test."""
        if self.scorer:
            return None if self.scorer == NO_SCORER else self.scorer
        return self.model if self.preset.is_keyed_on_tokens else DEFAULT_SCORER

    @property
    def writer_name(self) -> str:
        """The model that `generate` and `eval` write with."""
        return self.model or self.scorer_name or DEFAULT_SCORER

    @property
    def tokenizer_name(self) -> str:
        """The model whose tokens are tested."""
        return (not self.preset.is_keyed_on_tokens and self.scorer_name) or self.writer_name


@dataclass(frozen=True)
class Settings:
    profiles: tuple[Profile, ...]
    false_alarm_rate: float = setting(SHARE, 0.001)
    dtype: str = setting(one_of(("auto", "float32", "bfloat16", "float16", "int8")), "auto")
    include: tuple[str, ...] = setting(_PATTERNS, ())
    exclude: tuple[str, ...] = setting(_PATTERNS, ())
    file: str = ""
    """Where they were read, as an absolute path."""

    def profile(self, name: str | None) -> Profile:
        """The one with this name, or else the first."""
        for profile in self.profiles:
            if name in (None, profile.name):
                return profile
        names = ", ".join(profile.name for profile in self.profiles)
        raise ProvenanceError(f"no watermark is named '{name}'. Choose from: {names}.")


_PROFILE_RULES = rules_of(Profile)
_TOP_RULES = rules_of(Settings) | {
    "watermark": Rule(
        "one or more [[watermark]] tables",
        lambda value: isinstance(value, list) and all(isinstance(item, dict) for item in value),
    )
}


def parse_table(content: bytes, path: Path) -> dict[str, Any] | None:
    """None for a pyproject.toml that says nothing about us, which may be a template."""
    try:
        return our_table(tomllib.loads(content.decode("utf-8-sig")), path)
    except (ValueError, RecursionError) as error:
        if path.name == SHARED_FILE_NAME and not re.search(rb"tool\W+provenance", content):
            return None
        raise ProvenanceError(f"{path} is not valid TOML in UTF-8: {error}") from error


def our_table(table: dict[str, Any], path: Path) -> dict[str, Any] | None:
    tools = table.get("tool")
    if isinstance(tools, dict) and isinstance(ours := tools.get("provenance"), dict):
        return ours
    return None if path.name == SHARED_FILE_NAME else table


def parse_settings(table: Mapping[str, Any], path: Path) -> Settings:
    if path == config_folder() / FILE_NAME:
        table = {name: value for name, value in table.items() if name != ENDPOINT_SETTING}
    values = _checked(table, _TOP_RULES, path)
    profiles = tuple(parse_profile(item, path) for item in values.pop("watermark", []))
    if not profiles:
        raise NoProfileError(f"{path} has no watermark profile. Add one:{EXAMPLE}")
    if len({profile.key_variable for profile in profiles}) < len(profiles):
        raise ProvenanceError(f"{path}: give each [[watermark]] a name of its own.")
    values |= {name: tuple(values.get(name, ())) for name in ("include", "exclude")}
    return Settings(profiles, **values, file=os.path.abspath(path))


def parse_profile(table: Mapping[str, Any], path: Path) -> Profile:
    values = checked_profile_values(table, path)
    is_model_needed = "generator" in values and PRESETS[values["generator"]].is_keyed_on_tokens
    for required in ("generator", *["model"] * is_model_needed):
        if required not in values:
            expected = _PROFILE_RULES[required].expected
            raise ProvenanceError(f"{path}: [[watermark]] needs '{required}', {expected}.")
    for name in ("model", "scorer"):
        if values.get(name, NO_SCORER) != NO_SCORER:
            folder = path.parent / os.path.expanduser(values[name])
            if os.path.isdir(folder):
                values[name] = os.path.abspath(folder)
    profile = Profile(**values)
    for name in profile.given(*CONSTANTS):
        if getattr(profile.preset, name) is None:
            written = name.replace("_", "-")
            raise ProvenanceError(f"{path}: {profile.generator} has no '{written}'. Remove it.")
    width = profile.preset.context_width
    if not profile.preset.accepts_any_width and profile.context_width not in (None, width):
        raise ProvenanceError(f"{path}: 'context-width' must be {width} for {profile.generator}.")
    return profile


def checked_profile_values(table: Mapping[str, Any], origin: Path | str) -> dict[str, Any]:
    return _checked(table, _PROFILE_RULES, origin)


def _checked(
    table: Mapping[str, Any], rules: Mapping[str, Rule], path: Path | str
) -> dict[str, Any]:
    for name, value in table.items():
        if name not in rules:
            raise ProvenanceError(f"{path}: unknown setting '{name}'. {_advice(name, rules)}")
        if not rules[name].accepts(value):
            raise ProvenanceError(f"{path}: '{name}' must be {rules[name].expected}.")
    return {name.replace("-", "_"): value for name, value in table.items()}


def _advice(name: str, rules: Mapping[str, Rule]) -> str:
    if "key" in name.lower():
        return "A key never belongs in a config file: remove it, and set PROVENANCE_KEY."
    if name == ENDPOINT_SETTING:
        return (
            "A project cannot say where code is sent. Remove it, and run "
            "`provenance init --scorer-endpoint URL` to put it at the top of your own config."
        )
    if name in _PROFILE_RULES:
        return "It belongs in a [[watermark]] table."
    if name in _TOP_RULES:
        return "It belongs above the first [[watermark]] table."
    return f"Did you mean '{difflib.get_close_matches(name, rules, n=1, cutoff=0)[0]}'?"
