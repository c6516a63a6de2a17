"""The two commands that put our plug-in into a server."""

import json
import shlex
from importlib import metadata
from urllib.parse import urlsplit
from urllib.request import url2pathname

from provenance.config.keys import parse_key, store_server_config
from provenance.config.marks import mark_of
from provenance.config.settings import Profile
from provenance.marking.mark import FILE_VARIABLE

_STARTS = {
    "vLLM": "vllm serve {} --logits-processors provenance.marking.vllm:MarkProcessor",
    "SGLang": "python -m sglang.launch_server --model-path {} "
    "--enable-watermark --watermark-algorithm provenance",
    "transformers": "python -m provenance.marking.serve {}",
}


def plug_in_steps(profile: Profile, key: str) -> str:
    """The key itself stays in a file for its owner alone."""
    mark = mark_of(profile, parse_key(key, profile, "the key"))
    path = store_server_config(profile.name, mark.as_json())
    variable, model = f"{FILE_VARIABLE}={shlex.quote(str(path))}", profile.model or "MODEL"
    starts = (
        f"  # {server}\n  {variable} {start.format(shlex.quote(model))}"
        for server, start in _STARTS.items()
    )
    return (
        f"Copy {path} to the server. It holds the key.\n"
        "There, install the plug-in into the server's own environment:\n\n"
        f"  pip install --no-deps {shlex.quote(_origin())}\n\n"
        "Then start the server with one of these, and your usual options:\n\n" + "\n".join(starts)
    )


def _origin() -> str:
    """Where this copy was installed from. Its name on PyPI is someone else's."""
    about = json.loads(metadata.distribution("provenance").read_text("direct_url.json") or "{}")
    url = about.get("url", "PATH/TO/A/CLONE")
    if source := about.get("vcs_info"):
        return f"{source['vcs']}+{url}@{source['commit_id']}"
    return url2pathname(urlsplit(url).path) if url.startswith("file:") else url
