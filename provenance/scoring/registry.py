"""The tests that presets name."""

from collections.abc import Callable

from provenance.schemes.build import build_scheme
from provenance.schemes.key_formats import Key
from provenance.schemes.scheme import Parameters
from provenance.scoring.interfaces import Conditions, Test
from provenance.scoring.letters import LettersTest
from provenance.scoring.mixture import MixtureTest
from provenance.scoring.vocabulary import Vocabulary

TESTS: dict[str, Callable[[Key, Parameters, Vocabulary, Conditions], Test]] = {
    "letters": LettersTest,
    "mixture": lambda key, parameters, *rest: MixtureTest(build_scheme(key, parameters), *rest),
}
