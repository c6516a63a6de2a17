"""An output layer in slabs of the vocabulary, each of whose results fits a processor's cache."""

import torch

SLAB = 4096


class Slabs(torch.nn.ModuleList):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.cat([slab(inputs) for slab in self], dim=-1)


def slabs_of(linear: torch.nn.Module) -> list[torch.nn.Module]:
    """They share the layer's memory."""
    if type(linear) is not torch.nn.Linear:
        return list(linear) if isinstance(linear, Slabs) else [linear]
    slabs: list[torch.nn.Module] = []
    for start in range(0, linear.out_features, SLAB):
        slab = torch.nn.Linear(1, 1, linear.bias is not None, device="meta")
        for name, whole in linear.named_parameters():
            setattr(slab, name, torch.nn.Parameter(whole[start : start + SLAB], False))
        slabs.append(slab)
    return slabs
