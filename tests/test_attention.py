import numpy as np
import pytest
import torch

from provenance.models import attention
from provenance.models.attention import Attention

ROWS = [(np.arange(150), 0), (np.r_[:70, 150:163], 70), (np.arange(163, 168), 0)]


def inputs():
    chance = torch.Generator().manual_seed(0)
    return [torch.randn(168, heads, 8, generator=chance) for heads in (6, 2, 2)]


def one_by_one(query, key, value):
    expected = torch.empty_like(query)
    for slots, _ in ROWS:
        parts = (it[slots].transpose(0, 1) for it in (query, key, value))
        expected[slots] = torch.nn.functional.scaled_dot_product_attention(
            *parts, is_causal=True, scale=0.3, enable_gqa=True
        ).transpose(0, 1)
    return expected


@pytest.mark.parametrize("tiles_of_a_cpu", [True, False])
def test_tiles_give_plain_causal_attention(tiles_of_a_cpu, monkeypatch):
    groups = attention._groups
    monkeypatch.setattr(attention, "_groups", lambda rows, on_cpu: groups(rows, tiles_of_a_cpu))
    found = Attention(ROWS, torch.device("cpu"), torch.float32)(*inputs(), 0.3)
    torch.testing.assert_close(found, one_by_one(*inputs()))


def test_a_large_bias_on_the_keys_does_not_drown_bfloat16_scores():
    """Qwen's keys have such biases."""
    query, key, value = (it.bfloat16().float() for it in inputs())
    query[..., 0], key[..., 0] = 30, 200
    found = Attention(ROWS, torch.device("cpu"), torch.bfloat16)(query, key, value, 0.3)
    torch.testing.assert_close(found, one_by_one(query, key, value), atol=0.04, rtol=0)
