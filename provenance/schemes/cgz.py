"""Christ, Gunn and Zamir (2023): an answer's first free choices seed each later bit of it."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from provenance.schemes.beginning import Beginning
from provenance.schemes.hashes import Words, split_mix, words
from provenance.schemes.key_formats import Key
from provenance.schemes.sampling import Floats, as_logits, survivors
from provenance.schemes.scheme import Parameters, Sampler, Scheme, Spell
from provenance.schemes.streams import Ids

_GOLDEN = 0x9E3779B97F4A7C15


class CgzScheme(Scheme):
    """A token's id is drawn from its lowest bit up, since the low bits split rivals evenly."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(parameters)
        self._key, self._size = key[0].to_bytes(8, "little"), parameters.vocabulary_size
        self.bits = (self._size - 1).bit_length()

    def seeds(self, tokens: Sequence[int]) -> Words:
        """For a burn-in that ends with each of these."""
        state, digests = hashlib.blake2b(digest_size=8, key=self._key, person=b"cgz"), []
        for token in tokens:
            state.update(token.to_bytes(4, "little"))
            digests.append(state.digest())
        return np.frombuffer(b"".join(digests), dtype="<u8")

    def uniforms(self, seeds: Words, steps: Ids | int, bits: Ids) -> NDArray[np.float64]:
        """`steps` count tokens from the end of the burn-in. A bit is 1 if its uniform is low."""
        counters = words(steps * self.bits + bits + 1)
        return (split_mix(seeds + counters * _GOLDEN) >> 11) / 2**53

    def sampler(self, prompt: list[int], chance: np.random.Generator, spell: Spell) -> Sampler:
        beginning, threshold = Beginning(prompt, spell), self.preset.entropy_threshold or 0
        surprises: list[float] = []

        def sample(written: list[int], logits: Floats) -> Floats:
            ids, shares = survivors(logits[: self._size], self.sampling)
            own = beginning.since(written)
            del surprises[len(own) :]
            if own and sum(surprises) >= threshold:
                seed = self.seeds(own[: len(surprises)])[-1:]
                uniforms = self.uniforms(seed, len(own) - len(surprises), np.arange(self.bits))
                return as_logits(_winner(ids, shares, uniforms), 1, len(logits))
            drawn = chance.choice(len(ids), p=shares)
            surprises.append(-math.log(shares[drawn]))
            return as_logits(ids[[drawn]], 1, len(logits))

        return sample


def _winner(ids: Ids, shares: Floats, uniforms: NDArray[np.float64]) -> Ids:
    for bit, uniform in enumerate(uniforms):
        is_one = ids >> bit & 1 == 1
        kept = is_one == (uniform < float(shares[is_one].sum() / shares.sum()))
        ids, shares = ids[kept], shares[kept]
    return ids
