"""Which of the CPU's instructions the model can use."""

import torch


def has_int8() -> bool:
    return torch.backends.mkldnn.is_available() and _has("avx2")


def has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is several times slower than float32."""
    return _has("avx512_bf16") or has_matrix_unit()


def has_matrix_unit() -> bool:
    return _has("amx_bf16")


def _has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))
