"""Settings, checked once where they enter. A repository's config is untrusted input."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from provenance.config.digests import CHECK_PATTERN
from provenance.errors import ProvenanceError
from provenance.schemes.presets import CONSTANTS, PRESETS, Preset

FILE_NAME = "provenance.toml"
SHARED_FILE_NAME = "pyproject.toml"
NAME_PATTERN = r"(?a)\w[\w.-]{0,63}"
NO_SCORER = "none"
EXAMPLE = """
    [[watermark]]
    name = "assistant"
    generator = "vllm"
    model = "HuggingFaceTB/SmolLM2-360M-Instruct"
""".rstrip()


class NoProfileError(ProvenanceError):
    pass


@dataclass(frozen=True)
class Profile:
    """One assistant's watermark. None leaves a value to the preset or the model."""

    generator: str
    model: str
    name: str = "assistant"
    scorer: str | None = None
    temperature: float | None = None
    top_k: int | None = None
    top_p: float | None = None
    gamma: float | None = None
    delta: float | None = None
    entropy_threshold: float | None = None
    context_width: int | None = None
    context_tokens: int | None = None
    vocabulary_size: int | None = None
    rng: str | None = None
    cuda_threads: int | None = None
    alpha: float | None = None
    mixing_probability: float | None = None
    sampling_table_seed: int | None = None
    sampling_table_size: int | None = None
    calibration: float | None = None
    calibrated_for: str | None = None
    key_check: str | None = None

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
        return None if self.scorer == NO_SCORER else self.scorer or self.model


@dataclass(frozen=True)
class Settings:
    profiles: tuple[Profile, ...]
    false_alarm_rate: float = 0.001
    dtype: str = "auto"
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    file: str = ""
    """Where they were read, as an absolute path."""

    @property
    def has_scorer(self) -> bool:
        return any(profile.scorer_name for profile in self.profiles)

    def profile(self, name: str | None) -> Profile:
        """The one with this name, or else the first."""
        for profile in self.profiles:
            if name in (None, profile.name):
                return profile
        names = ", ".join(profile.name for profile in self.profiles)
        raise ProvenanceError(f"no watermark is named '{name}'. Choose from: {names}.")


class _Rule(NamedTuple):
    expected: str
    accepts: Callable[[Any], object]


def _number(expected: str, accepts: Callable[[float], bool]) -> _Rule:
    return _Rule(expected, lambda value: type(value) in (int, float) and accepts(value))


def _whole_number(least: int, most: int) -> _Rule:
    return _Rule(
        f"a whole number from {least:,} to {most:,}",
        lambda value: type(value) is int and least <= value <= most,
    )


def _text(expected: str, pattern: str) -> _Rule:
    return _Rule(expected, lambda value: isinstance(value, str) and re.fullmatch(pattern, value))


def _one_of(choices: Collection[str]) -> _Rule:
    return _text("one of " + ", ".join(choices), "|".join(map(re.escape, choices)))


_SHARE = _number("a number between 0 and 1", lambda value: 0 < value < 1)
_MODEL = _text("a Hugging Face model's name or a folder", r"[^\0]+")
_PATTERNS = _Rule(
    "a list of patterns, as in .gitignore",
    lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
)
_TOP_RULES = {
    "include": _PATTERNS,
    "exclude": _PATTERNS,
    "false-alarm-rate": _SHARE,
    "dtype": _one_of(("auto", "float32", "bfloat16", "float16", "int8")),
    "watermark": _Rule(
        "one or more [[watermark]] tables",
        lambda value: isinstance(value, list) and all(isinstance(item, dict) for item in value),
    ),
}
_PROFILE_RULES = {
    "name": _text("up to 64 letters, digits, dots, '-' or '_'", NAME_PATTERN),
    "generator": _one_of(PRESETS),
    "model": _MODEL,
    "scorer": _MODEL,
    "temperature": _number("a number from 0 to 10", lambda value: 0 <= value <= 10),
    "top-k": _whole_number(0, 2**22),
    "top-p": _number("a number above 0, up to 1", lambda value: 0 < value <= 1),
    "gamma": _number("a number from 0.01 to 0.99", lambda value: 0.01 <= value <= 0.99),
    "delta": _number("a number above 0, up to 100", lambda value: 0 < value <= 100),
    "entropy-threshold": _number("a number from 0 to 20", lambda value: 0 <= value <= 20),
    "context-width": _whole_number(1, 64),
    "context-tokens": _whole_number(0, 256),
    "vocabulary-size": _whole_number(100, 2**22),
    "rng": _one_of(("cpu", "cuda")),
    "cuda-threads": _whole_number(256, 2**24),
    "alpha": _number("a number from 0 to 1", lambda value: 0 <= value <= 1),
    "mixing-probability": _SHARE,
    "sampling-table-seed": _whole_number(0, 2**63 - 1),
    "sampling-table-size": _whole_number(1024, 2**24),
    "calibration": _number("a number from 1 to 1,000", lambda value: 1 <= value <= 1000),
    "calibrated-for": _text("as `provenance calibrate` wrote it", CHECK_PATTERN),
    "key-check": _text("as `provenance init` wrote it, and never the key", CHECK_PATTERN),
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
    for required in ("generator", "model"):
        if required not in values:
            expected = _PROFILE_RULES[required].expected
            raise ProvenanceError(f"{path}: [[watermark]] needs '{required}', {expected}.")
    for setting in ("model", "scorer"):
        if values.get(setting, NO_SCORER) != NO_SCORER:
            folder = path.parent / os.path.expanduser(values[setting])
            if os.path.isdir(folder):
                values[setting] = os.path.abspath(folder)
    profile = Profile(**values)
    for name in profile.given(*CONSTANTS):
        if getattr(profile.preset, name) is None:
            setting = name.replace("_", "-")
            raise ProvenanceError(f"{path}: {profile.generator} has no '{setting}'. Remove it.")
    # transformers accepts any width for lefthash, and seeds from one token all the same.
    is_fixed = profile.preset.keyed_function in ("lefthash", "unigram")
    if is_fixed and profile.context_width not in (None, 1) and profile.generator != "transformers":
        raise ProvenanceError(f"{path}: 'context-width' must be 1 for {profile.generator}.")
    return profile


def checked_profile_values(table: Mapping[str, Any], origin: Path | str) -> dict[str, Any]:
    return _checked(table, _PROFILE_RULES, origin)


def _checked(
    table: Mapping[str, Any], rules: Mapping[str, _Rule], path: Path | str
) -> dict[str, Any]:
    for name, value in table.items():
        if name not in rules:
            raise ProvenanceError(f"{path}: unknown setting '{name}'. {_advice(name, rules)}")
        if not rules[name].accepts(value):
            raise ProvenanceError(f"{path}: '{name}' must be {rules[name].expected}.")
    return {name.replace("-", "_"): value for name, value in table.items()}


def _advice(name: str, rules: Mapping[str, _Rule]) -> str:
    if "key" in name.lower():
        return "A key never belongs in a config file: remove it, and set PROVENANCE_KEY."
    if name in _PROFILE_RULES:
        return "It belongs in a [[watermark]] table."
    if name in _TOP_RULES:
        return "It belongs above the first [[watermark]] table."
    return f"Did you mean '{difflib.get_close_matches(name, rules, n=1, cutoff=0)[0]}'?"
