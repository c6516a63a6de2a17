"""Which function before a commit became which function after it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from provenance.git.blobs import Blobs
from provenance.git.repository import Change, Entry
from provenance.source.spans import Span

_SIMILAR = 0.5
_MOST_CANDIDATES = 200

Identity = tuple[str, str, str]
"""Path, name and fingerprint."""


class Located(NamedTuple):
    entry: Entry
    span: Span

    @property
    def key(self) -> Identity:
        return self.entry.path, self.span.name, self.span.fingerprint


class Arrival(NamedTuple):
    key: Identity
    located: Located
    earlier: list[Located]
    """What it was before, if anything: in a merge, on each parent."""


class Difference(NamedTuple):
    arrived: list[Arrival]
    ignore_reasons: dict[Identity, str | None]
    """Now, for each span that has an ignore comment or had one."""


def difference(blobs: Blobs, changes: Iterable[Change]) -> Difference:
    gone: list[Located] = []
    arrived: list[Located] = []
    reasons: dict[Identity, str | None] = {}
    for change in changes:
        path, after = change.after.path, blobs.by_identity(change.after)
        parents = [(entry, blobs.by_identity(entry)) for entry in dict.fromkeys(change.before)]
        new = set(after).difference(*(before for _, before in parents))
        arrived += _in_order(change.after, after, new)
        for entry, before in parents:
            gone += _in_order(entry, before, before.keys() - after.keys())
        for entry in (*change.before, change.after):
            for identity in blobs.ignored(entry) & after.keys():
                reasons[path, *identity] = after[identity].ignore_reason

    namesakes: defaultdict[Hashable, list[Located]] = defaultdict(list)
    for old in gone:
        namesakes[_name_in_file(old)].append(old)
    earlier = {
        new.key: [
            old,
            *(other for other in namesakes[_name_in_file(old)] if other.entry != old.entry),
        ]
        for new, old in _ancestors(gone, arrived)
    }
    return Difference([Arrival(new.key, new, earlier.get(new.key, [])) for new in arrived], reasons)


def _in_order(
    entry: Entry, spans: dict[tuple[str, str], Span], chosen: Iterable[tuple[str, str]]
) -> list[Located]:
    found = (Located(entry, spans[identity]) for identity in chosen)
    return sorted(found, key=lambda item: (item.span.cell or 0, item.span.start_line))


class _Rule(NamedTuple):
    same: Callable[[Located], Hashable]
    least_similarity: float


def _name_in_file(item: Located) -> Hashable:
    # Runs of module-level code all have one name, so only their text can tie them.
    return item.entry.path, item.span.name if item.span.is_function else item.span.fingerprint


_RULES = (
    _Rule(lambda item: item.span.fingerprint, 0),  # moved, renamed or re-indented
    _Rule(_name_in_file, 0),  # edited in place
    _Rule(lambda item: item.entry.path, _SIMILAR),  # edited and renamed
    _Rule(lambda item: item.span.own_name, _SIMILAR),  # edited and moved
)


def _ancestors(gone: list[Located], arrived: list[Located]) -> Iterator[tuple[Located, Located]]:
    """Pairs of (arrived, gone). Each function is in at most one."""
    unmatched_gone, unmatched = dict(enumerate(gone)), dict(enumerate(arrived))
    old_lines, new_lines = (list(map(_lines, items)) for items in (gone, arrived if gone else []))
    for same, least_similarity in _RULES:
        groups: defaultdict[Hashable, dict[int, set[str]]] = defaultdict(dict)
        for number, old in unmatched_gone.items():
            groups[same(old)][number] = old_lines[number]
        for index, new in list(unmatched.items()) if groups else ():
            candidates, lines = groups[same(new)], new_lines[index]
            similarity = {
                number: len(lines & candidates[number]) / len(lines | candidates[number])
                for number, _ in zip(candidates, range(_MOST_CANDIDATES), strict=False)
            }
            best = max(similarity, key=similarity.__getitem__, default=None)
            if best is not None and similarity[best] >= least_similarity:
                del candidates[best]
                yield unmatched.pop(index), unmatched_gone.pop(best)


def _lines(item: Located) -> set[str]:
    return set(map(str.strip, item.span.text.split("\n")))
