"""The sampling rules and keyed functions that presets name."""

from collections.abc import Callable
from typing import Any

from provenance.schemes.cgz import CgzScheme
from provenance.schemes.green import GreenScheme
from provenance.schemes.green_lists import LeftHash, SelfHash, Unigram
from provenance.schemes.gumbel import GumbelScheme, PermuteAndFlipScheme
from provenance.schemes.key_formats import Key
from provenance.schemes.prc import PrcScheme
from provenance.schemes.reweight import ReweightScheme
from provenance.schemes.scheme import Parameters, Scheme
from provenance.schemes.sequences import ExponentialScheme, TransformScheme
from provenance.schemes.synthid import SynthIdScheme
from provenance.schemes.synthid_bits import DeepMindBits, TableBits
from provenance.schemes.uniforms import Ranks, RollingHash, Sglang, Vllm, VllmDualKey

_SCHEMES: dict[str, Callable[[Any, Parameters], Scheme]] = {
    "green": GreenScheme,
    "gumbel": GumbelScheme,
    "permute-and-flip": PermuteAndFlipScheme,
    "synthid": SynthIdScheme,
    "reweight": ReweightScheme,
    "exponential": ExponentialScheme,
    "transform": TransformScheme,
    "cgz": CgzScheme,
    "prc": PrcScheme,
}
_KEYED_FUNCTIONS: dict[str, Callable[[Key, Parameters], object]] = {
    "lefthash": LeftHash,
    "selfhash": SelfHash,
    "unigram": Unigram,
    "vllm": Vllm,
    "vllm-dual-key": VllmDualKey,
    "sglang": Sglang,
    "rolling": RollingHash,
    "ranks": Ranks,
    "table": TableBits,
    "deepmind": DeepMindBits,
    "own": lambda key, _: key,  # The scheme derives its values itself.
}


def build_scheme(key: Key, parameters: Parameters) -> Scheme:
    keyed_function = _KEYED_FUNCTIONS[parameters.preset.keyed_function](key, parameters)
    return _SCHEMES[parameters.preset.scheme](keyed_function, parameters)
