"""A model's files on disk: finding them, and fetching them when asked to."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from huggingface_hub import constants as hub

from provenance.errors import ProvenanceError

_DESCRIPTION = ["config.json", "generation_config.json", "tokenizer.json"]
_CHAT = ["tokenizer_config.json", "chat_template.jinja"]
_WEIGHTS = ["model*.safetensors", "model.safetensors.index.json"]


class NoModelError(ProvenanceError):
    pass


class Runtime(NamedTuple):
    """How a model is to be run."""

    device: str = "auto"
    dtype: str = "auto"
    use_cache: bool = True


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path

    def read_json(self, file_name: str) -> dict[str, Any]:
        """Empty if the model has no such file."""
        path = self.folder / file_name
        try:
            return dict(json.loads(path.read_bytes())) if path.exists() else {}
        except (ValueError, TypeError) as error:
            raise self.damaged(file_name, error) from error

    def text_config(self) -> dict[str, Any]:
        config = self.read_json("config.json")
        return config | config.get("text_config", {})

    def identity(self, weights: bool) -> list[object]:
        """Changes whenever the files do. The hub's cache names each blob by its content."""
        paths = [self.folder / name for name in _DESCRIPTION] + (self.weights() if weights else [])
        return [
            (path.resolve().name, path.stat().st_size)
            if path.resolve().parent.name == "blobs"
            else (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns)
            for path in paths
            if path.exists()
        ]

    def weights(self) -> list[Path]:
        return sorted(self.folder.glob("model*.safetensors"))

    def damaged(self, part: str, error: Exception) -> ProvenanceError:
        return ProvenanceError(
            f"cannot load {part} of the model {self.name}: {error}\n"
            f"If the files in {self.folder} are damaged, delete them and fetch the model again."
        )

    def missing(self, weights: bool) -> str | None:
        if not (self.folder / "tokenizer.json").exists():
            return "tokenizer.json"
        if weights and not (self.folder / "config.json").exists():
            return "config.json"
        shards = set(self.read_json("model.safetensors.index.json").get("weight_map", {}).values())
        present = {path.name for path in self.weights()}
        if weights and not (present and shards <= present):
            return "complete weights in safetensors format"
        return None


def find_model(name: str, *, weights: bool, download: bool = False) -> ModelFiles:
    """A model by folder or hub name. Its tokenizer is fetched as needed, its weights on request."""
    if Path(name).is_absolute():
        if not Path(name).is_dir():
            raise ProvenanceError(f"the model folder {name} does not exist. Check the profile.")
        return _complete(ModelFiles(name, Path(name)), weights)
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
        raise ProvenanceError(
            f"the model '{name}' is neither a folder nor a Hugging Face name. Check the profile."
        )
    if (cached := _cached(name)) and not cached.missing(weights):
        return cached
    if weights and not download:
        raise NoModelError(
            f"the model {name} is not on this machine. Check its name, then run again with "
            '--download to fetch it, or set scorer = "none" for a test without a model.'
        )
    from provenance.models.download import download as fetch  # Slow to import.

    folder = fetch(name, _DESCRIPTION + _CHAT + (_WEIGHTS if weights else []))
    return _complete(ModelFiles(name, folder), weights)


def _cached(name: str) -> ModelFiles | None:
    """By the hub's documented cache layout. Its own look-up takes the hook too long to import."""
    root = Path(hub.HF_HUB_CACHE, "models--" + name.replace("/", "--")).absolute()
    reference = root / "refs" / "main"
    if not reference.exists():
        return None
    folder = root / "snapshots" / reference.read_text().strip()
    return ModelFiles(name, folder) if (folder / "config.json").exists() else None


def _complete(files: ModelFiles, weights: bool) -> ModelFiles:
    if missing := files.missing(weights):
        raise ProvenanceError(f"the model {files.name} has no {missing}. Name one that has.")
    return files
