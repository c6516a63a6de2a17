"""Christ and Gunn (2024): each token leans to the half of the vocabulary that a codeword names."""

import hashlib

import numpy as np

from provenance.schemes.beginning import Beginning
from provenance.schemes.key_formats import Key
from provenance.schemes.sampling import Floats, as_logits, survivors
from provenance.schemes.scheme import Parameters, Sampler, Scheme, Spell
from provenance.schemes.streams import Ids

LENGTH, NOISE = 400, 0.01


class PrcScheme(Scheme):
    """Bits are written as signs, so that a product is their parity."""

    def __init__(self, key: Key, parameters: Parameters) -> None:
        super().__init__(parameters)
        stream = hashlib.shake_256(b"provenance prc" + key[0].to_bytes(8, "little"))
        drawn = np.frombuffer(stream.digest(4 * (4 * LENGTH + parameters.vocabulary_size)), "<u4")
        pad, order, firsts, seconds, halves = np.split(drawn, LENGTH * np.arange(1, 5))
        self.pad, self._halves = _signs(pad), _signs(halves)

        # After the message, each bit is the parity of two earlier ones: a check of weight 3.
        bits = self.preset.message_bits or 0
        columns = [_signs(np.arange(2**bits) >> bit) for bit in range(bits)]
        for count in range(bits, LENGTH):
            first = firsts[count] % count
            second = (first + 1 + seconds[count] % (count - 1)) % count
            columns.append(columns[first] * columns[second])
        self.codewords = np.array(columns)[order.argsort(kind="stable")].T
        """[messages, length], without the pad."""

    def halves(self, ids: Ids) -> Floats:
        return self._halves[ids % len(self._halves)]

    def leanings(self, ids: Ids, shares: Floats) -> Floats:
        """Along the last axis: a bit of sign x multiplies a token's probability by 1 + x * this."""
        halves = self.halves(ids)
        upper, lower = ((shares * (halves == it)).sum(axis=-1, keepdims=True) for it in (1, -1))
        return halves * np.minimum(upper, lower) / np.where(halves > 0, upper, lower)

    def sampler(self, prompt: list[int], chance: np.random.Generator, spell: Spell) -> Sampler:
        beginning, signs = Beginning(prompt, spell), self.pad.copy()

        def sample(written: list[int], logits: Floats) -> Floats:
            if not (place := len(beginning.since(written)) % LENGTH):
                noise = _signs(chance.random(LENGTH) < NOISE)
                signs[:] = chance.choice(self.codewords) * self.pad * noise
            ids, shares = survivors(logits, self.sampling)
            marked = shares * (1 + signs[place] * self.leanings(ids, shares))
            return as_logits(ids, marked, len(logits))

        return sample


def _signs(numbers: np.ndarray) -> Floats:
    """Of the lowest bit."""
    return 1 - 2 * (numbers & 1).astype(np.float32)
