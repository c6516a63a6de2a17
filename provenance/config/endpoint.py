"""Where code is sent to be scored. Only the user can say: a repository's config never does."""

import os
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import urlsplit

from provenance import process
from provenance.config.folders import config_folder
from provenance.config.settings import ENDPOINT_SETTING, FILE_NAME, parse_table
from provenance.errors import ProvenanceError

ENDPOINT_VARIABLE, TOKEN_VARIABLE = "PROVENANCE_SCORER_ENDPOINT", "PROVENANCE_ENDPOINT_TOKEN"
NO_ENDPOINT = "none"


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str = field(default="", repr=False)

    @classmethod
    def at(cls, url: object, origin: str) -> Self:
        """A bad address is not quoted back, since it may hold a password."""
        if not (isinstance(url, str) and _is_address(url)):
            raise ProvenanceError(
                f"{origin} takes a URL such as http://localhost:8000/v1. "
                f"A token goes in {TOKEN_VARIABLE}."
            )
        token = process.variable(TOKEN_VARIABLE).strip()
        if not (token.isascii() and token.isprintable()):
            raise ProvenanceError(f"{TOKEN_VARIABLE} must be one line of ASCII.")
        return cls(url.rstrip("/"), token)


def find_endpoint(flag: str | None = None) -> Endpoint | None:
    url: object = flag or os.environ.get(ENDPOINT_VARIABLE, "").strip()
    origin = "--scorer-endpoint" if flag else ENDPOINT_VARIABLE
    own = config_folder() / FILE_NAME
    if not url and own.is_file() and ENDPOINT_SETTING.encode() in (content := own.read_bytes()):
        url = (parse_table(content, own) or {}).get(ENDPOINT_SETTING, "")
        origin = f"'{ENDPOINT_SETTING}' in {own}"
    return None if url in ("", NO_ENDPOINT) else Endpoint.at(url, origin)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_extras = "@" in parts.netloc or parts.query or parts.fragment or parts.port == 0
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and not has_extras
