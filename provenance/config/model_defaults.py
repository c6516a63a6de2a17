"""What a model's generation_config.json says, for settings that the profile leaves out."""

from dataclasses import replace
from typing import Any

from provenance.config.settings import Profile, checked_profile_values

_SAMPLING = {"temperature": "temperature", "top_k": "top-k", "top_p": "top-p"}
_GREEN_LIST = {"greenlist_ratio": "gamma", "bias": "delta", "context_width": "context-width"}
_SYNTHID = {
    "sampling_table_seed": "sampling-table-seed",
    "sampling_table_size": "sampling-table-size",
}


def with_model_defaults(profile: Profile, config: dict[str, Any]) -> Profile:
    """The key is never taken from there."""
    if not profile.preset.is_keyed_on_tokens:
        return profile
    found = renamed(config, _SAMPLING)
    watermarking = config.get("watermarking_config")
    if isinstance(watermarking, dict) and profile.generator.startswith("transformers"):
        if profile.generator != "transformers-synthid":
            found |= renamed(watermarking, _GREEN_LIST)
            if watermarking.get("seeding_scheme") == "selfhash":
                profile = replace(profile, generator="transformers-selfhash")
        else:
            found |= renamed(watermarking, _SYNTHID)
            if isinstance(length := watermarking.get("ngram_len"), int):
                found["context-width"] = length - 1
    left_out = {
        name: value for name, value in found.items() if not profile.given(name.replace("-", "_"))
    }
    origin = f"the generation_config.json of {profile.model}"
    return replace(profile, **checked_profile_values(left_out, origin))


def renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {
        ours: values[theirs] for theirs, ours in names.items() if values.get(theirs) is not None
    }
