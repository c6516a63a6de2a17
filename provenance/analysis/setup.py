"""Everything that an analyser is built from. Quick to import, for the daemon's clients."""

import itertools
import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

from provenance import process
from provenance.config.digests import passes
from provenance.config.endpoint import Endpoint, find_endpoint
from provenance.config.keys import (
    SHARED_VARIABLE,
    NoKeyError,
    find_key,
    what_calibration_depends_on,
)
from provenance.config.settings import NO_SCORER, Profile, Settings
from provenance.models.files import find_model

if TYPE_CHECKING:
    from provenance.remote.served import Served


@dataclass(frozen=True)
class Setup:
    settings: Settings
    keys: tuple[str, ...] = field(repr=False)
    folders: dict[str, str]
    """Each model's folder, as found with the client's environment."""
    device: str = "auto"
    use_cache: bool = True
    run: str = ""
    """Without the cache, each run has a name, so that the daemon remembers nothing for it."""
    endpoint: Endpoint | None = None
    """The server that scores for every profile."""
    served: "Served | None" = None
    """Its model, once it has been asked."""

    @classmethod
    def find(
        cls,
        settings: Settings,
        device: str = "auto",
        download: bool = False,
        use_cache: bool = True,
        only: str | None = None,
        scorer_endpoint: str | None = None,
    ) -> Self:
        """`only` names the one profile that is needed."""
        chosen = [settings.profile(only)] if only else settings.profiles
        keys = tuple(find_key(profile, settings) for profile in chosen)
        _require_distinct(chosen, keys)
        profiles = tuple(map(_less_outdated_calibration, chosen, keys))
        settings = replace(settings, profiles=profiles)
        endpoint, run = find_endpoint(scorer_endpoint), "" if use_cache else os.urandom(8).hex()
        folders: dict[str, str] = {}
        for profile in settings.profiles:
            folders |= model_folders(profile, download, weights=not endpoint)
        return cls(settings, keys, folders, device, use_cache, run, endpoint)

    def on_server(self) -> Self:
        """With the endpoint's model as each profile's scorer. Only this asks the server."""
        if self.served or not self.endpoint:
            return self
        from provenance.remote.served import scored_by, served_model

        served, folders = served_model(self.endpoint), self.folders
        profiles = [scored_by(it, served, self.endpoint.url) for it in self.settings.profiles]
        for profile in profiles:
            if profile.scorer not in folders:
                folders = model_folders(profile, weights=False) | folders
        return replace(self.with_profiles(profiles, self.keys), folders=folders, served=served)

    def with_profiles(self, profiles: Iterable[Profile], keys: Iterable[str]) -> Self:
        settings = replace(self.settings, profiles=tuple(profiles))
        return replace(self, settings=settings, keys=tuple(keys))

    def without_scorers(self) -> Self:
        """A calibration stays: it is mostly the key's, and can only make a test stricter."""
        profiles = (
            replace(it, model=it.tokenizer_name, scorer=NO_SCORER) for it in self.settings.profiles
        )
        return replace(self.with_profiles(profiles, self.keys), endpoint=None, served=None)

    @property
    def has_scorer(self) -> bool:
        return bool(self.endpoint) or any(it.scorer_name for it in self.settings.profiles)

    def as_json(self) -> dict[str, Any]:
        """Holds the keys. Its reader asks the server afresh."""
        return asdict(replace(self, served=None))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        profiles = tuple(Profile(**profile) for profile in values["settings"]["profiles"])
        patterns = {name: tuple(values["settings"][name]) for name in ("include", "exclude")}
        settings = Settings(**values["settings"] | patterns | {"profiles": profiles})
        endpoint = values["endpoint"] and Endpoint(**values["endpoint"])
        return replace(
            cls(**values), settings=settings, keys=tuple(values["keys"]), endpoint=endpoint
        )


def _require_distinct(profiles: Sequence[Profile], keys: Sequence[str]) -> None:
    """Profiles that differ only in name are for rotated keys, so one of the keys is missing."""
    shared = process.variable(SHARED_VARIABLE).strip()
    sharers = (profile for profile, key in zip(profiles, keys, strict=True) if key == shared)
    for one, other in itertools.combinations(sharers, 2):
        if _mark(one) == _mark(other):
            raise NoKeyError(
                f"{SHARED_VARIABLE} cannot be the key of both '{one.name}' and '{other.name}'. "
                f"Give each its own, as {one.key_variable} and {other.key_variable}."
            )


def _mark(profile: Profile) -> Profile:
    return replace(profile, name="", key_check=None, calibration=None, calibrated_for=None)


def _less_outdated_calibration(profile: Profile, key: str) -> Profile:
    check = profile.calibrated_for
    if not check or passes(check, what_calibration_depends_on(profile, key)):
        return profile
    logging.getLogger(__name__).warning(
        "the calibration of '%s' was for another key or scorer, and is not applied. "
        "Run `provenance calibrate` again.",
        profile.name,
    )
    return replace(profile, calibration=None)


def model_folders(profile: Profile, download: bool = False, weights: bool = True) -> dict[str, str]:
    scorer = profile.scorer_name
    found = [find_model(scorer, weights=weights, download=download)] if scorer else []
    found.append(find_model(profile.tokenizer_name, weights=False))
    return {files.name: str(files.folder) for files in found}
