"""A profile and its key, resolved against the model's files."""

import hashlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokenizers import Tokenizer

from provenance.analysis.setup import Setup, model_folders
from provenance.config.keys import parse_key
from provenance.config.marks import mark_of
from provenance.config.model_defaults import with_model_defaults
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.models.files import ModelFiles
from provenance.models.tokenizer import load_tokenizer, require_same_ids
from provenance.schemes.build import build_scheme
from provenance.schemes.presets import CUDA_THREADS
from provenance.schemes.sampling import Sampling
from provenance.schemes.scheme import ContextScheme, Marking, Parameters
from provenance.schemes.streams import CpuStream, CudaStream, Stream


class Watermark:
    def __init__(self, profile: Profile, key: str, folders: dict[str, str] | None = None) -> None:
        folders = folders or model_folders(profile)
        files = {name: ModelFiles(name, Path(folder)) for name, folder in folders.items()}
        self.files = files[profile.tokenizer_name]
        self.scorer_files = files[profile.scorer_name] if profile.scorer_name else None
        self.profile = with_model_defaults(profile, self.files.read_json("generation_config.json"))
        self.key = parse_key(key, self.profile, "the key")

    def __getstate__(self) -> dict[str, object]:
        """What is worked out from these is quicker to make again than to send."""
        return {name: vars(self)[name] for name in ("files", "scorer_files", "profile", "key")}

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = load_tokenizer(self.files)
        if self.scorer_files:
            require_same_ids(self.files, self.scorer_files)
        return tokenizer

    @property
    def context_tokens(self) -> int:
        return self.profile.effective_preset.context_tokens if self.scorer_files else 0

    @cached_property
    def model_pass(self) -> tuple[ModelFiles | None, bytes]:
        """Equal for watermarks that can share their tokens and the model's output."""
        return self.scorer_files, hashlib.sha256(self.tokenizer.to_str().encode()).digest()

    @cached_property
    def parameters(self) -> list[Parameters]:
        """For each random stream that the assistant may have used."""
        preset = self.profile.effective_preset
        given = self.profile.given("temperature", "top_k", "top_p")
        sampling = replace(Sampling(preset.usual_temperature), **given)
        size, is_own = self.vocabulary_size, self.scorer_files == self.files
        return [Parameters(preset, sampling, size, stream, is_own) for stream in self._streams()]

    @cached_property
    def schemes(self) -> list[ContextScheme]:
        """Empty unless it is keyed on context, as only such marks have a plain test."""
        has_any = self.profile.preset.is_keyed_on_context
        built = (build_scheme(self.key, it) for it in self.parameters if has_any)
        return [it for it in built if isinstance(it, ContextScheme)]

    @cached_property
    def marking(self) -> Marking:
        sampling = self.parameters[0].sampling
        if self.profile.preset.is_keyed_on_tokens:
            return Marking(sampling, scheme=build_scheme(self.key, self.parameters[0]))
        return Marking(sampling, mark=mark_of(self.profile, self.key))

    def _streams(self) -> list[Stream]:
        profile = self.profile
        names = (profile.rng,) if profile.rng and profile.preset.streams else profile.preset.streams
        cards = ("H100 SXM", "A100") if profile.preset.depends_on_card else ("H100 SXM",)
        threads = (
            [profile.cuda_threads] if profile.cuda_threads else [CUDA_THREADS[c] for c in cards]
        )
        streams: list[Stream] = [CudaStream(count) for count in threads if "cuda" in names]
        return streams if names == ("cuda",) else [CpuStream(), *streams]

    @cached_property
    def vocabulary_size(self) -> int:
        if self.profile.vocabulary_size:
            return self.profile.vocabulary_size
        preset = self.profile.preset
        if preset.vocabulary_from_tokenizer or not preset.is_keyed_on_tokens:
            return self.tokenizer.get_vocab_size()
        size = self.files.text_config().get("vocab_size")
        if not isinstance(size, int):
            raise ProvenanceError(
                f"the config.json of {self.profile.model} gives no vocabulary size. "
                "Set `vocabulary-size` in the profile."
            )
        return size


def watermarks_of(setup: Setup) -> list[Watermark]:
    pairs = zip(setup.settings.profiles, setup.keys, strict=True)
    return [Watermark(profile, key, setup.folders) for profile, key in pairs]
