"""Reading a server's watermark settings, and writing the flags that switch it on."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from provenance.config.folders import config_folder, write_privately
from provenance.config.keys import key_file, parse_key
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError

_VLLM_ALGORITHMS = {"gumbel": "vllm", "dual_key_gumbel": "vllm-dual-key"}
_VLLM_SETTINGS = {"context_width": "context-width", "alpha": "alpha"}


def read_vllm_config(text: str) -> tuple[dict[str, Any], str | None]:
    """Profile settings and the key, from the JSON of vLLM's `--watermark-config`."""
    try:
        config = json.loads(text)
        generator = _VLLM_ALGORITHMS[config.get("algorithm", "gumbel")]
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise ProvenanceError(
            "--watermark-config is not vLLM's: give a JSON object whose algorithm, if any, is "
            + " or ".join(_VLLM_ALGORITHMS)
        ) from error
    if config.get("prf", "philox") != "philox":
        raise ProvenanceError("of vLLM's pseudorandom functions, only philox is supported.")
    if generator == "vllm":
        config.pop("alpha", None)
    values = {ours: config[theirs] for theirs, ours in _VLLM_SETTINGS.items() if theirs in config}
    key = None if config.get("key") is None else str(config["key"])
    # The file is on the server, which need not be this machine.
    if key is None and os.path.isfile(named := str(config.get("key_file"))):
        key = Path(named).read_text(encoding="utf-8-sig", errors="replace").strip()
    return {"generator": generator} | values, key


def switch_on(profile: Profile, key: str) -> str:
    """How to start the assistant with this key. The key itself stays in owner-only files."""
    preset, path = profile.effective_preset, key_file(profile.name)
    model = shlex.quote(profile.model)
    if profile.generator.startswith("vllm"):
        config: dict[str, Any] = {"key_file": str(path), "context_width": preset.context_width}
        if preset.alpha is not None:
            config |= {"algorithm": "dual_key_gumbel", "alpha": preset.alpha}
        return f"vllm serve {model} --watermark-config {shlex.quote(json.dumps(config))}"
    if profile.generator.startswith("sglang"):
        algorithm, file = preset.scheme, shlex.quote(str(_write_sglang_config(profile, key)))
        return (
            f"python -m sglang.launch_server --model-path {model} --enable-watermark "
            f"--watermark-algorithm {algorithm} --watermark-config {file}"
        )
    reading = f"open({str(path)!r}).read()"
    if profile.generator == "transformers-synthid":
        mark = (
            f"SynthIDTextWatermarkingConfig(ngram_len={preset.context_width + 1}, "
            f'keys=[int(key) for key in {reading}.split(",")])'
        )
    elif profile.generator.startswith("transformers"):
        mark = (
            f"WatermarkingConfig(greenlist_ratio={preset.gamma}, bias={preset.delta}, "
            f'hashing_key=int({reading}), seeding_scheme="{preset.keyed_function}", '
            f"context_width={preset.context_width})"
        )
    else:
        return f"# Give your generator the key in {path}"
    return f"model.generate(**inputs, do_sample=True, watermarking_config={mark})"


def _write_sglang_config(profile: Profile, key: str) -> Path:
    preset, numbers = profile.effective_preset, parse_key(key, profile, "the key")
    config: dict[str, Any] = {"default_enabled": True}
    if preset.scheme == "synthid":
        config |= {"keys": numbers, "ngram_len": preset.context_width + 1}
    else:
        config |= {"key": f"{numbers[0]:x}", "context_window": preset.context_width}
    path = config_folder() / "servers" / f"{profile.name}.json"
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_privately(path, json.dumps(config))
    return path
