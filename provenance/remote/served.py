"""Which model a server has, and which of a profile's names that is."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from provenance.config.endpoint import Endpoint
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError
from provenance.models.files import find_model
from provenance.remote.connection import Connection, RefusedError

_TIMEOUT_SECONDS = 10


class Served(NamedTuple):
    id: str
    """What a request calls it."""
    source: str
    """The name or path that the server loaded."""
    context: int | None
    is_sglang: bool

    def is_named(self, name: str) -> bool:
        """A path may hold a model's name anywhere, as the hub's cache does."""
        parts = re.split(r"/|--", f"{self.id}/{self.source}".lower())
        return os.path.basename(name).lower() in parts


def connect(endpoint: Endpoint, seconds: float = _TIMEOUT_SECONDS) -> Connection:
    return Connection(endpoint, endpoint.url.removesuffix("/v1"), seconds)


def served_model(endpoint: Endpoint) -> Served:
    connection = connect(endpoint)
    try:
        card = connection.call("v1/models")["data"][0]  # Adapters follow the model itself.
        source, context = card.get("root") or card["id"], card.get("max_model_len")
        if is_sglang := card.get("owned_by") == "sglang":
            with suppress(RefusedError, KeyError):
                source = connection.call("model_info")["model_path"]
        return Served(str(card["id"]), str(source), context and int(context), is_sglang)
    except RefusedError as error:
        raise ProvenanceError(f"{endpoint.url} does not list its models: {error}.") from error
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise ProvenanceError(f"{endpoint.url} lists no model. Check the URL.") from error


def scored_by(profile: Profile, served: Served, url: str) -> Profile:
    """The same profile, with the served model as its scorer."""
    names = list(dict.fromkeys(filter(None, (profile.model, profile.scorer_name))))
    for name in filter(served.is_named, names):
        return replace(profile, scorer=name)
    if profile.model:
        raise ProvenanceError(
            f"{url} serves another model, {served.source}, and '{profile.name}' names "
            f"{' and '.join(names)}. Check the URL, or make that model the profile's `scorer`."
        )
    try:  # The mark needs no particular model.
        return replace(profile, scorer=find_model(served.source, weights=False).name)
    except ProvenanceError as error:
        raise ProvenanceError(
            f"{url} serves the model {served.source}, whose tokenizer cannot be had here. "
            "Set the profile's `model` to its Hugging Face name, or to a folder of that name."
        ) from error
