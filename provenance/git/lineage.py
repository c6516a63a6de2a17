"""Which function before a commit became which function after it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from provenance.git.blobs import Located

_SIMILAR = 0.5
_MOST_RIVALS = 200


class _Rule(NamedTuple):
    same: Callable[[Located], Hashable]
    least_similarity: float


def _name_in_file(item: Located) -> Hashable:
    # Runs of module-level code all have one name, so only their text can tie them.
    return item.path, item.span.name if item.span.is_function else item.span.fingerprint


_RULES = (
    _Rule(lambda item: item.span.fingerprint, 0),  # moved, renamed or re-indented
    _Rule(_name_in_file, 0),  # edited in place
    _Rule(lambda item: item.path, _SIMILAR),  # edited and renamed
    _Rule(lambda item: item.span.own_name, _SIMILAR),  # edited and moved
)


def ancestors(gone: list[Located], arrived: list[Located]) -> Iterator[tuple[Located, Located]]:
    """Pairs of (arrived, gone). Each function is in at most one."""
    unmatched_gone, unmatched = dict(enumerate(gone)), dict(enumerate(arrived))
    for same, least_similarity in _RULES:
        groups: defaultdict[Hashable, dict[int, set[str]]] = defaultdict(dict)
        for number, old in unmatched_gone.items():
            groups[same(old)][number] = _lines(old)
        for index, new in list(unmatched.items()):
            rivals, lines = groups[same(new)], _lines(new)
            similarity = {
                number: len(lines & rivals[number]) / len(lines | rivals[number])
                for number, _ in zip(rivals, range(_MOST_RIVALS), strict=False)
            }
            best = max(similarity, key=similarity.__getitem__, default=None)
            if best is not None and similarity[best] >= least_similarity:
                del rivals[best]
                yield unmatched.pop(index), unmatched_gone.pop(best)


def _lines(item: Located) -> set[str]:
    return {line.strip() for line in item.span.text.split("\n")}
