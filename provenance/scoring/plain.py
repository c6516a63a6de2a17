"""The generator's own test: no model, no weights and no search."""

from provenance.schemes.scheme import UNMARKED, ContextScheme, PlainTest
from provenance.scoring.passage import Passage, Positions
from provenance.scoring.weights import earlier_uses


def plain_test(scheme: ContextScheme, passage: Passage) -> PlainTest:
    """Each keyed value counts once."""
    tokens, contexts, _, _ = Positions.of([passage], scheme.width)
    groups = scheme.independence_groups(contexts, tokens)
    first = (groups != UNMARKED) & (earlier_uses(*scheme.repeat_ids(contexts, tokens, groups)) == 0)
    return scheme.plain_test(scheme.keyed_values(contexts[first], tokens[first, None])[:, 0])
