"""Putting a causal model on the best device, in its fastest dtype."""

import math

import psutil
import safetensors
import torch
import transformers

from provenance.errors import ProvenanceError
from provenance.models import int8, processor
from provenance.models.files import ModelFiles


def choose_devices(name: str) -> list[str]:
    """Every visible card, unless one is named."""
    cards = torch.cuda.device_count() if name in ("auto", "cuda") else 0
    return [f"cuda:{number}" for number in range(cards)] or [name]


def choose_device(name: str) -> torch.device:
    if name == "auto":
        if torch.cuda.is_available():
            return torch.device("cuda")
        return torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    try:
        return torch.empty(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise ProvenanceError(
            f"the device '{name}' is not available. Leave out --device, or pass --device cpu."
        ) from error


def choose_dtype(name: str, device: torch.device, is_quantizable: bool = True) -> str:
    can_use_int8 = device.type == "cpu" and processor.has_int8()
    if name == "int8" and not can_use_int8:
        raise ProvenanceError('dtype = "int8" needs a CPU with AVX2. Leave the setting out.')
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
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = _plain_config(files)
        dtype_name = choose_dtype(dtype_name, device, config.model_type in int8.ARCHITECTURES)
        dtype = loading_dtype(dtype_name)
        _require_room(files, device, dtype)
        model, report = transformers.AutoModelForCausalLM.from_pretrained(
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
        model = model.to(device).eval().requires_grad_(False)
    except (OSError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise files.damaged("the weights", error) from error
    if dtype_name == "int8":
        int8.quantize(model)
    return model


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
