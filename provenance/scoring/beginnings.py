"""Where the answer that holds a passage may have begun: on one of its lines, or above it."""

import itertools
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer

from provenance.schemes.streams import Ids
from provenance.scoring.passage import Passage

_LIKELY, _UNINDENTED, _INDENTED = 1.0, 0.3, 0.03


class Beginnings(NamedTuple):
    above: list[int]
    """The tokens before the passage's own."""
    positions: Ids
    """Among the passage's tokens, so those above it are negative."""
    odds: np.ndarray
    definitions: list[int]
    """The positions at which another top-level definition starts, as in `doctor`'s samples."""


def beginnings_of(passage: Passage, tokenizer: Tokenizer) -> Beginnings:
    excerpt, lead = passage.excerpt, len(passage.excerpt.above)
    text = excerpt.above + passage.text
    above = tokenizer.encode(text[: lead + passage.starts[0]], add_special_tokens=False)
    starts = [*(start for start, _ in above.offsets), *(lead + it for it in passage.starts)]
    pieces = [text[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
    likely = 0, excerpt.signature_lines, excerpt.head_lines
    line, count, definitions = -excerpt.above.count("\n"), len(above), []
    odds: dict[int, float] = {}
    for at, (before, piece) in enumerate(itertools.pairwise(pieces), start=1):
        line += before.count("\n")
        if "\n" not in before or ("\n" in piece and piece.isspace()):
            continue
        is_unindented = before.endswith("\n") and not piece[:1].isspace()
        if line in likely or not odds:
            odds[at - count] = _LIKELY
        elif is_unindented or line > 0:
            odds[at - count] = _UNINDENTED if is_unindented else _INDENTED
        if is_unindented and at > count and text.startswith(("def ", "class "), starts[at]):
            definitions.append(at - count)
    odds = odds or {0: _LIKELY}
    return Beginnings(above.ids, np.array(list(odds)), np.array(list(odds.values())), definitions)
