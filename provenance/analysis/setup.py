"""Everything that an analyser is built from. Quick to import, for the daemon's clients."""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from provenance.config.keys import find_key
from provenance.config.settings import Profile, Settings
from provenance.models.files import find_model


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

    @classmethod
    def find(
        cls,
        settings: Settings,
        device: str = "auto",
        download: bool = False,
        use_cache: bool = True,
    ) -> Self:
        keys = tuple(map(find_key, settings.profiles))
        folders: dict[str, str] = {}
        for profile in settings.profiles:
            folders |= model_folders(profile, download)
        return cls(
            settings, keys, folders, device, use_cache, "" if use_cache else os.urandom(8).hex()
        )

    @property
    def has_scorer(self) -> bool:
        return self.settings.has_scorer

    def as_json(self) -> dict[str, Any]:
        """Holds the keys."""
        return asdict(self)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        profiles = tuple(Profile(**profile) for profile in values["settings"]["profiles"])
        settings = Settings(**values["settings"] | {"profiles": profiles})
        return replace(cls(**values), settings=settings, keys=tuple(values["keys"]))


def model_folders(profile: Profile, download: bool = False) -> dict[str, str]:
    scorer = profile.scorer_name
    found = [find_model(scorer, weights=True, download=download)] if scorer else []
    found.append(find_model(profile.model, weights=False))
    return {files.name: str(files.folder) for files in found}
