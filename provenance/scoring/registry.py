"""The tests that presets name."""

from collections.abc import Callable
from typing import Any

from provenance.schemes.build import build_scheme
from provenance.schemes.key_formats import Key
from provenance.schemes.scheme import Parameters
from provenance.scoring.alignment import AlignmentTest
from provenance.scoring.burn_in import BurnInTest
from provenance.scoring.decoding import DecodingTest
from provenance.scoring.interfaces import Conditions, Test
from provenance.scoring.letters import LettersTest
from provenance.scoring.mixture import MixtureTest
from provenance.scoring.vocabulary import Vocabulary

MakeTest = Callable[[Key, Parameters, Vocabulary, Conditions], Test]


def _of_scheme(test: Callable[[Any, Vocabulary, Conditions], Test]) -> MakeTest:
    return lambda key, parameters, *rest: test(build_scheme(key, parameters), *rest)


TESTS: dict[str, MakeTest] = {
    "letters": LettersTest,
    "mixture": _of_scheme(MixtureTest),
    "alignment": _of_scheme(AlignmentTest),
    "burn-in": _of_scheme(BurnInTest),
    "decoding": _of_scheme(DecodingTest),
}
