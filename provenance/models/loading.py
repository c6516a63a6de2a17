"""Putting a causal model on the best device, in its fastest dtype."""

import functools
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import psutil
import safetensors
import torch
import transformers

from provenance import process
from provenance.errors import ProvenanceError
from provenance.models import int8, processor
from provenance.models.files import ModelFiles

ONE_THREAD_ONLY = ("mps",)
_turn = threading.RLock()


def choose_devices(name: str) -> list[str]:
    """Every card that works, unless one is named."""
    cards = torch.cuda.device_count() if name in ("auto", "cuda") else 0
    return list(filter(_works, (f"cuda:{number}" for number in range(cards)))) or [name]


def choose_device(name: str) -> torch.device:
    if name == "auto":
        apple = ["mps"] * torch.backends.mps.is_available()
        name = next(filter(_works, [*choose_devices("cuda"), *apple]), "cpu")
    if not _works(name):
        raise ProvenanceError(
            f"the device '{name}' is not available. Leave out --device, or pass --device cpu."
        )
    return torch.device(choose_devices(name)[0])


@functools.cache
def _works(device: str) -> bool:
    """torch also counts a card that its driver or its kernels do not support."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.ones(1, device=device).add(1).item() == 2
    except Exception:  # Each backend has errors of its own.
        return False


def precision(files: ModelFiles, device_name: str, dtype_name: str) -> str:
    """The dtype that the model would run in."""
    is_quantizable = files.read_json("config.json").get("model_type") in int8.ARCHITECTURES
    return choose_dtype(dtype_name, choose_device(device_name), is_quantizable)


def choose_dtype(name: str, device: torch.device, is_quantizable: bool = True) -> str:
    can_use_int8 = device.type == "cpu" and int8.is_supported()
    if name == "int8" and not can_use_int8:
        raise ProvenanceError(
            'dtype = "int8" needs a CPU with AVX2, and 8-bit operators in torch. '
            "Leave the setting out."
        )
    if name == "int8" and not is_quantizable:
        return "float32"
    if name != "auto":
        return name
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.get_device_capability(device) >= (8, 0) else "float16"
    if device.type == "mps":
        return "float16"
    if can_use_int8 and is_quantizable and not processor.has_matrix_unit():
        return "int8"
    return "bfloat16" if processor.has_bfloat16() else "float32"


def loading_dtype(name: str) -> torch.dtype:
    return torch.bfloat16 if name == "int8" else getattr(torch, name)


def load_model(
    files: ModelFiles, device_name: str, dtype_name: str
) -> transformers.PreTrainedModel:
    device = choose_device(device_name)
    if device.type == "cpu":
        processor.tune_memory()
    dtype_name = precision(files, device_name, dtype_name)
    dtype = loading_dtype(dtype_name)
    try:
        with _quietly():
            config = _plain_config(files)
            _require_room(files, device, dtype)
            model, report = _loader(config, files).from_pretrained(
                files.folder,
                config=config,
                dtype=dtype,
                use_safetensors=True,
                trust_remote_code=False,
                local_files_only=True,
                output_loading_info=True,
            )
        if report["missing_keys"]:  # transformers would fill them with random numbers.
            raise ValueError(f"{min(report['missing_keys'])} is missing")
        with exclusive(device):
            model = model.to(device).eval().requires_grad_(False)
    except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise files.damaged("the weights", error) from error
    if dtype_name == "int8":
        int8.quantize(model)
    return model


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Two threads on MPS at once kill the process."""
    return _turn if device.type in ONE_THREAD_ONLY else nullcontext()


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers' settings are the whole program's, so they are put back unless that is ours."""
    logging = transformers.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        if not process.is_ours():
            logging.set_verbosity(verbosity)
            if has_bars:
                logging.enable_progress_bar()


def _loader(config: transformers.PretrainedConfig, files: ModelFiles) -> Any:
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return transformers.AutoModelForCausalLM
    is_causal = not config.is_encoder_decoder
    if is_causal and type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return (
            transformers.AutoModelForImageTextToText
        )  # Such as Devstral. It reads plain text too.
    raise ProvenanceError(
        f"{files.name} is a '{config.model_type}' model, which does not predict text from left to "
        "right. Set `scorer` to a causal language model."
    )


def _plain_config(files: ModelFiles) -> transformers.PretrainedConfig:
    """The model's config, less its ways to name downloadable kernels or pickled weights."""
    config = transformers.AutoConfig.from_pretrained(files.folder, trust_remote_code=False)
    if getattr(config, "quantization_config", None) or files.read_json("adapter_config.json"):
        raise ProvenanceError(
            f"{files.name} is quantised or an adapter. Set `scorer` to a plain model of its family."
        )
    config._attn_implementation = None
    config._experts_implementation = None
    config.transformers_weights = None
    return config


def _require_room(files: ModelFiles, device: torch.device, dtype: torch.dtype) -> None:
    needed = 0
    for path in files.weights():
        with safetensors.safe_open(path, "pt") as weights:
            shapes = (weights.get_slice(name).get_shape() for name in weights.keys())  # noqa: SIM118
            needed += sum(map(math.prod, shapes)) * dtype.itemsize
    is_cuda = device.type == "cuda"
    free = torch.cuda.mem_get_info(device)[0] if is_cuda else psutil.virtual_memory().available
    if needed > free:
        raise ProvenanceError(
            f"{files.name} needs {needed / 1e9:.1f} GB and {device.type} has {free / 1e9:.1f} GB "
            'free. Set `scorer` to a smaller model of the same family, or to "none".'
        )
