"""What the CPU offers the model."""

import ctypes
import platform

import torch

from provenance import process

_TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -2, -3, -8
"""As glibc numbers them for `mallopt`."""


def has_avx2() -> bool:
    return _has("avx2")


def has_bfloat16() -> bool:
    """Without instructions for it, bfloat16 is several times slower than float32."""
    return _has("avx512_bf16") or has_matrix_unit()


def has_matrix_unit() -> bool:
    return _has("amx_bf16")


def tune_memory() -> None:
    """Before a model is loaded."""
    # glibc hands each layer's buffers back to the system, which is slow to return them.
    if process.is_ours() and platform.libc_ver()[0] == "glibc":
        configure = ctypes.CDLL(None).mallopt
        configure(_TOP_PAD, 64 * 2**20)
        configure(_MMAP_THRESHOLD, 32 * 2**20)
        configure(_ARENA_MAX, 1)  # Or each new thread may keep that much too.


def _has(feature: str) -> bool:
    return bool(torch.cpu.get_capabilities().get(feature))
