"""Fetching a model's files from Hugging Face."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from huggingface_hub import errors, snapshot_download
from tqdm.asyncio import tqdm_asyncio

from provenance.errors import ProvenanceError


def download(name: str, patterns: list[str]) -> Path:
    bars = ExitStack()

    class OneBar(tqdm_asyncio):  # type: ignore[type-arg]
        """The hub draws three, none with the time left. We keep that of the bytes written."""

        def __init__(self, *arguments: Any, **options: Any) -> None:
            is_kept = options.get("unit") == "B" and "Download" not in options.get("desc", "")
            options.update(
                desc=name, bar_format=None, leave=False, disable=None if is_kept else True
            )
            super().__init__(*arguments, **options)
            bars.callback(self.close)

    try:
        with bars:
            return Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=OneBar))
    except errors.RepositoryNotFoundError as error:
        raise ProvenanceError(
            f"Hugging Face has no model {name} that you may read. Check its name; "
            "for a private or gated model, run `hf auth login`."
        ) from error
    except Exception as error:  # The hub passes on its HTTP library's errors too.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ProvenanceError(
            f"the model {name} is not on this machine and could not be downloaded ({cause}). "
            "Check its name and the network, or give the profile a folder that holds it."
        ) from error
