"""A profile and its key, resolved against the model's files."""

from functools import cached_property
from pathlib import Path

from tokenizers import Tokenizer

from provenance.analysis.setup import model_folders
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.models.files import ModelFiles
from provenance.models.tokenizer import load_tokenizer, require_same_ids
from provenance.schemes.green import GreenScheme
from provenance.schemes.green_lists import GreenLists
from provenance.schemes.scheme import Sampling, Scheme

_USUAL_SAMPLING = Sampling(temperature=0.7, top_k=50, top_p=0.95)


class Watermark:
    def __init__(self, profile: Profile, key: int, folders: dict[str, str] | None = None) -> None:
        self.profile = profile
        self.key = key
        folders = folders or model_folders(profile)
        files = {name: ModelFiles(name, Path(folder)) for name, folder in folders.items()}
        self.files = files[profile.model]
        self.scorer_files = files[profile.scorer_name] if profile.scorer_name else None

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = load_tokenizer(self.files)
        if self.scorer_files:
            require_same_ids(self.files, self.scorer_files)
        return tokenizer

    @cached_property
    def schemes(self) -> list[Scheme]:
        """One for each random stream that the assistant may have used."""
        profile, preset = self.profile, self.profile.preset
        threshold = profile.entropy_threshold
        return [
            GreenScheme(
                GreenLists(self.key, self._vocabulary_size, profile.gamma or preset.gamma, stream),
                profile.delta or preset.delta,
                preset.bias_before_temperature,
                preset.entropy_threshold if threshold is None else threshold,
                self._sampling,
            )
            for stream in ((profile.rng,) if profile.rng else preset.streams)
        ]

    @property
    def _sampling(self) -> Sampling:
        chosen = {name: getattr(self.profile, name) for name in vars(_USUAL_SAMPLING)}
        return Sampling(
            **vars(_USUAL_SAMPLING) | {k: v for k, v in chosen.items() if v is not None}
        )

    @cached_property
    def _vocabulary_size(self) -> int:
        if self.profile.vocabulary_size:
            return self.profile.vocabulary_size
        if self.profile.preset.vocabulary_from_tokenizer:
            return self.tokenizer.get_vocab_size()
        size = self.files.text_config().get("vocab_size")
        if not isinstance(size, int):
            raise ProvenanceError(
                f"the config.json of {self.profile.model} gives no vocabulary size. "
                "Set `vocabulary-size` in the profile."
            )
        return size
