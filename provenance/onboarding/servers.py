"""Reading a server's watermark settings, and writing the flags that switch it on."""

import json
import os
import shlex
from pathlib import Path
from typing import Any

from provenance.config.keys import key_file, parse_key, store_server_config
from provenance.config.model_defaults import renamed
from provenance.config.settings import Profile
from provenance.errors import ProvenanceError

_VLLM_ALGORITHMS = {"gumbel": "vllm", "dual_key_gumbel": "vllm-dual-key"}
_VLLM_SETTINGS = {"context_width": "context-width", "alpha": "alpha"}
_SGLANG_SETTINGS = {"context_window": "context-width", "mixing_probability": "mixing-probability"}
_SGLANG_FIELDS = {
    *_SGLANG_SETTINGS, "key_b", "max_probability", "default_enabled", "enforce_all", "keys",
    "ngram_len", "num_candidates", "context_history_size", "skip_first_ngram_calls",
}  # fmt: skip


def read_server_config(text: str, generator: str | None) -> tuple[dict[str, Any], str | None]:
    """Profile settings and the key, from the JSON of vLLM's or SGLang's `--watermark-config`."""
    try:
        config = dict(json.loads(text).items())
    except (ValueError, AttributeError) as error:
        raise ProvenanceError(
            "--watermark-config is not vLLM's or SGLang's: give a JSON object."
        ) from error
    # Both have a "key": a number for vLLM, and a string of hexadecimal digits for SGLang.
    signs = _SGLANG_FIELDS & config.keys() or (generator or "").startswith("sglang")
    is_sglang = signs or (isinstance(config.get("key"), str) and not config["key"].isdecimal())
    values, key = _from_sglang(config) if is_sglang else _from_vllm(config)
    if generator not in (None, values["generator"]):
        raise ProvenanceError(
            f"--watermark-config is for {values['generator']}, and --generator says {generator}."
        )
    return values, key


def _from_sglang(config: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    if foreign := config.keys() - _SGLANG_FIELDS - {"key"}:
        raise ProvenanceError(f"--watermark-config is not SGLang's: it has '{min(foreign)}'.")
    if isinstance(keys := config.get("keys"), list):
        length = config.get("ngram_len")
        width = {"context-width": length - 1} if isinstance(length, int) else {}
        return {"generator": "sglang-synthid"} | width, ",".join(map(str, keys))
    key = ",".join(str(config[name]) for name in ("key", "key_b") if config.get(name) is not None)
    return {"generator": "sglang"} | renamed(config, _SGLANG_SETTINGS), key or None


def _from_vllm(config: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    if not (generator := _VLLM_ALGORITHMS.get(str(config.get("algorithm", "gumbel")))):
        raise ProvenanceError(
            "--watermark-config is not vLLM's: its algorithm, if any, must be "
            + " or ".join(_VLLM_ALGORITHMS)
        )
    if config.get("prf", "philox") != "philox":
        raise ProvenanceError("of vLLM's pseudorandom functions, only philox is supported.")
    if generator == "vllm":
        config.pop("alpha", None)
    key = None if config.get("key") is None else str(config["key"])
    # The file is on the server, which need not be this machine.
    if key is None and os.path.isfile(named := str(config.get("key_file"))):
        key = Path(named).read_text(encoding="utf-8-sig", errors="replace").strip()
    return {"generator": generator} | renamed(config, _VLLM_SETTINGS), key


def switch_on(profile: Profile, key: str) -> str:
    """How to start the assistant with this key. The key itself stays in owner-only files."""
    preset, path = profile.effective_preset, key_file(profile.name)
    model = shlex.quote(profile.writer_name)
    if profile.generator.startswith("vllm"):
        config: dict[str, Any] = {"key_file": str(path), "context_width": preset.context_width}
        config["enforce"] = True  # Or a request can opt out.
        note = ""
        if preset.alpha is not None:
            config |= {"algorithm": "dual_key_gumbel", "alpha": preset.alpha}
            note = '\n\nIts --speculative-config needs "draft_sample_method": "probabilistic".'
        return f"vllm serve {model} --watermark-config {shlex.quote(json.dumps(config))}{note}"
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
    config: dict[str, Any] = {"default_enabled": True, "enforce_all": True}
    if profile.generator == "sglang-synthid":
        config |= {"keys": numbers, "ngram_len": preset.context_width + 1}
    else:
        config |= {"key": f"{numbers[0]:x}", "context_window": preset.context_width}
    return store_server_config(profile.name, json.dumps(config))
