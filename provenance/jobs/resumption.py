"""Keeping a walk of a history in the cache, so that a rescan reads only the new commits."""

import hashlib
import json
from typing import Any

from provenance.cache import Cache
from provenance.git.history import History, Memory, Sighting
from provenance.identity import code_digest
from provenance.source.edits import Addition
from provenance.source.units import Place, Unit

_FEWEST_COMMITS = 20


def resume(history: History, cache: Cache) -> None:
    if len(history.commits) < _FEWEST_COMMITS:
        return
    for stored in cache.unseal([_secret(history)]).values():
        saved = json.loads(stored)
        if saved["commits"] == _digest(history, saved["walked"]):
            history.memory = _memory(saved)


def save(history: History, cache: Cache) -> None:
    if len(history.commits) < _FEWEST_COMMITS:
        return
    memory = history.memory
    saved = {
        "commits": _digest(history, memory.walked),
        "walked": memory.walked,
        "units": memory.units,
        "seen": list(memory.seen),
        "lineages": list(memory.lineages.items()),
        "ignore_reasons": list(memory.ignore_reasons.items()),
        "ignored_in_base": list(memory.ignored_in_base),
        "skipped": memory.skipped,
        "sightings": list(memory.sightings.items()),
    }
    cache.seal({_secret(history): json.dumps(saved).encode()})


def _memory(saved: dict[str, Any]) -> Memory:
    return Memory(
        saved["walked"],
        [Unit(Place(*row[0]), row[1] and Addition(*row[1]), *row[2:]) for row in saved["units"]],
        set(saved["seen"]),
        {tuple(key): lineage for key, lineage in saved["lineages"]},
        dict(saved["ignore_reasons"]),
        set(saved["ignored_in_base"]),
        saved["skipped"],
        {
            tuple(key): [Sighting(Place(*row[0]), *row[1:]) for row in rows]
            for key, rows in saved["sightings"]
        },
    )


def _secret(history: History) -> bytes:
    where = history.repository.run("rev-parse", "--absolute-git-dir")
    return json.dumps([code_digest(), where, history.commits[0].id, history.bases]).encode()


def _digest(history: History, count: int) -> str:
    commits = ((commit.id, *commit.parents) for commit in history.commits[:count])
    return hashlib.blake2b(",".join(map(" ".join, commits)).encode()).hexdigest()
