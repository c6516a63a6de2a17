"""The other set-ups that a sample might have come from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from provenance.analysis.watermark import Watermark
from provenance.config.settings import Profile
from provenance.schemes.key_formats import KEY_FORMATS
from provenance.schemes.presets import BOTH_STREAMS, CUDA_THREADS, PRESETS

_SAME_VALUES_AS_ANOTHER = ("sweet", "unbiased")


class Alternative(NamedTuple):
    profile: Profile
    key: str

    def changes_from(self, profile: Profile) -> dict[str, Any]:
        """By setting; None for one to remove."""
        pairs = zip(vars(self.profile).items(), vars(profile).values(), strict=True)
        return {name.replace("_", "-"): new for (name, new), old in pairs if new != old}


def alternatives(watermark: Watermark, key: str) -> list[Alternative]:
    """Each tries one stream, so that the one that works can be named."""
    found = [
        Alternative(replace(profile, rng=stream), one_key)
        for profile in _profiles(watermark)
        for one_key in _keys(profile, key)
        for stream in _streams(profile, is_own=profile.generator == watermark.profile.generator)
    ]
    return list(dict.fromkeys(found))


def _profiles(watermark: Watermark) -> Iterator[Profile]:
    own, tokenizer = watermark.profile, watermark.tokenizer
    declared = watermark.files.text_config().get("vocab_size")
    sizes = {tokenizer.get_vocab_size(), tokenizer.get_vocab_size(with_added_tokens=False)}
    sizes |= {declared} if isinstance(declared, int) else set()
    padded = {(min(sizes) // step + 1) * step for step in (1, 64, 128, 256, 1024)}

    yield own
    yield replace(own, vocabulary_size=None)
    if own.preset.depends_on_vocabulary_size:
        yield from (
            replace(own, vocabulary_size=size)
            for size in sorted(sizes - {watermark.vocabulary_size} | padded)
        )
    if own.preset.gamma:
        yield from (
            replace(own, gamma=gamma) for gamma in {0.25, 0.5} - {own.effective_preset.gamma}
        )
    if own.preset.depends_on_width:
        yield from (replace(own, context_width=width) for width in range(1, 9))
    if own.preset.depends_on_card:
        yield from (replace(own, cuda_threads=threads) for threads in CUDA_THREADS.values())

    common = own.given("name", "scorer", "temperature", "top_k", "top_p")
    for generator, preset in PRESETS.items():
        if preset.is_keyed_on_context and generator not in (
            own.generator,
            *_SAME_VALUES_AS_ANOTHER,
        ):
            other = Profile(generator, own.model, **common)
            yield other
            if len(sizes) > 1 and other.preset.depends_on_vocabulary_size:
                yield from (replace(other, vocabulary_size=size) for size in sorted(sizes))


def _keys(profile: Profile, key: str) -> list[str]:
    """A server that was never given our key falls back on its default."""
    keys = [key] if profile.vocabulary_size else [key, *profile.preset.default_keys]
    return [text for text in keys if KEY_FORMATS[profile.preset.key_format].parse(text)]


def _streams(profile: Profile, is_own: bool) -> tuple[str | None, ...]:
    if not profile.preset.streams:
        return (None,)
    if profile.cuda_threads:
        return ("cuda",)
    return BOTH_STREAMS if is_own else profile.preset.streams
