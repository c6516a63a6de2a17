"""Linear layers in 8-bit integers, which a processor multiplies fastest."""

import functools
import threading

import torch
import transformers

from provenance.models.processor import has_avx2, has_bfloat16
from provenance.models.slabs import Slabs, slabs_of

ARCHITECTURES = ("llama", "mistral", "qwen2", "qwen3", "starcoder2", "granite", "phi3")
"""The code of others may read a layer's weights without calling it."""
_BLOCK = 32
_ZERO = 128
_last_input = threading.local()


@torch.inference_mode()
def is_supported() -> bool:
    """The operators are private to torch, so we see that they give the right answer."""
    if not has_avx2():
        return False
    linear = torch.nn.Linear(_BLOCK, _BLOCK, bias=False, device="meta")
    linear.weight = torch.nn.Parameter(torch.eye(_BLOCK))
    inputs = torch.linspace(-1, 1, 2 * _BLOCK).view(2, _BLOCK)
    try:
        return torch.allclose(Int8Linear(linear)(inputs), inputs, atol=0.1)
    except Exception:  # A changed operator can fail in any way.
        return False


def quantize(model: transformers.PreTrainedModel) -> None:
    for name in [name for name, module in model.named_modules() if _fits(module)]:
        linear = model.get_submodule(name)
        is_output = linear is model.get_output_embeddings()
        parts = map(Int8Linear, slabs_of(linear) if is_output else [linear])
        model.set_submodule(name, Slabs(parts) if is_output else next(parts))
    model.float()


def attention_dtype(model: transformers.PreTrainedModel) -> torch.dtype:
    is_quantized = isinstance(model.get_output_embeddings(), Slabs)
    return torch.bfloat16 if is_quantized and has_bfloat16() else model.dtype


def _fits(module: torch.nn.Module) -> bool:
    return type(module) is torch.nn.Linear and module.in_features % _BLOCK == 0


class Int8Linear(torch.nn.Module):
    """Each token has a scale of its own, so that its neighbours in a batch do not affect it.

    A few of a language model's activations dwarf the rest. Rotating inputs and weights alike
    spreads those out and leaves the product as it was.
    """

    def __init__(self, linear: torch.nn.Module) -> None:
        super().__init__()
        weight = _rotated(linear.get_parameter("weight").float())
        self.bias = linear.bias
        # AVX2 adds neighbouring products in 16 bits, so each pair of weights must fit in 8.
        pairs = weight[:, 0::2] + weight[:, 1::2]
        self._scales = torch.maximum(_peaks(weight), _peaks(pairs))[:, 0] / 127
        integers = weight.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(integers, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        integers, scales = _quantized(inputs)
        outputs = torch.ops.onednn.qlinear_pointwise(
            integers, 1.0, _ZERO, self._packed, self._scales, self._zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        ).mul_(scales)  # fmt: skip
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], -1)


def _quantized(inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    # Query, key and value read one tensor in turn, as do a gated block's two halves.
    if getattr(_last_input, "tensor", None) is not inputs:
        rows = _rotated(inputs)
        scales = _peaks(rows).div_(127)
        # torch converts to signed bytes far faster, and AVX2 multiplies unsigned ones.
        integers = rows.mul_(1 / scales).round_().to(torch.int8).view(torch.uint8)
        _last_input.tensor, _last_input.result = inputs, (integers.bitwise_xor_(_ZERO), scales)
    return _last_input.result


def _rotated(rows: torch.Tensor) -> torch.Tensor:
    blocks = rows.reshape(-1, _BLOCK)
    rotated = torch.ops.mkldnn._linear_pointwise(blocks, _hadamard(), None, "none", [], "")
    return rotated.view(-1, rows.shape[-1])


def _peaks(rows: torch.Tensor) -> torch.Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-20)


@functools.cache
def _hadamard() -> torch.Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < _BLOCK:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return torch.ops.mkldnn._reorder_linear_weight(matrix / _BLOCK**0.5)
