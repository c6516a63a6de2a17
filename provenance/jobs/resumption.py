"""Keeping a walk of a history in the cache, so that a rescan reads only the new commits."""

import hashlib
import json
from typing import Any

from provenance.cache import Cache, address
from provenance.git.history import History
from provenance.git.novelty import Memory
from provenance.identity import code_digest
from provenance.jobs.changes import Changes
from provenance.source.edits import Addition
from provenance.source.names import IN_LFS
from provenance.source.units import Place, Unit

_FEWEST_COMMITS = 20


def resume(history: History, changes: Changes, cache: Cache) -> None:
    if len(history.commits) < _FEWEST_COMMITS:
        return
    for stored in cache.get_bulk([_address(history)]).values():
        saved = json.loads(stored)
        paths = saved["watermarks"]
        is_same_scope = all(changes.scope.watermarks_of(path) == paths[path] for path in paths)
        if is_same_scope and saved["commits"] == _digest(history, saved["walked"]):
            changes.novelty.memory = _memory(saved)


def save(history: History, changes: Changes, cache: Cache) -> None:
    memory = changes.novelty.memory
    may_read_more_later = changes.ran_out_of_time or IN_LFS in memory.skipped.values()
    if len(history.commits) < _FEWEST_COMMITS or may_read_more_later:
        return
    saved = vars(memory) | {
        "commits": _digest(history, memory.walked),
        "lineages": list(memory.lineages.items()),
        "ignore_reasons": list(memory.ignore_reasons.items()),
    }
    cache.put_bulk({_address(history): json.dumps(saved, default=list).encode()})


def _memory(saved: dict[str, Any]) -> Memory:
    return Memory(
        saved["walked"],
        [Unit(Place(*row[0]), row[1] and Addition(*row[1]), *row[2:]) for row in saved["units"]],
        set(map(tuple, saved["seen"])),
        {tuple(key): lineage for key, lineage in saved["lineages"]},
        dict(saved["ignore_reasons"]),
        set(saved["ignored_in_base"]),
        saved["skipped"],
        saved["watermarks"],
        set(saved["changed"]),
    )


def _address(history: History) -> bytes:
    where = str(history.repository.git_folder)
    return address(json.dumps([code_digest(), where, history.commits[0].id, history.bases]))


def _digest(history: History, count: int) -> str:
    commits = ((commit.id, *commit.parents) for commit in history.commits[:count])
    return hashlib.blake2b(",".join(map(" ".join, commits)).encode()).hexdigest()
