"""A profile and its key, as our plug-ins take them."""

from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.marking.mark import SETTINGS, Mark
from provenance.schemes.key_formats import Key


def has_plug_in(profile: Profile) -> bool:
    return profile.generator in SETTINGS and profile.rng != "cuda"


def mark_of(profile: Profile, key: Key) -> Mark:
    preset = profile.effective_preset
    if preset.is_keyed_on_tokens and not has_plug_in(profile):
        raise ProvenanceError(
            f"'{profile.name}' is a mark that provenance can find, but cannot add to a model. "
            f"It adds {', '.join(SETTINGS)}, on the CPU's random stream."
        )
    settings = {name: getattr(preset, name) for name in sorted(SETTINGS[profile.generator])}
    if preset.is_keyed_on_tokens:
        return Mark(profile.generator, str(key[0]), settings | profile.given("vocabulary_size"))
    return Mark(profile.generator, bytes(key).hex(), settings)
