"""The daemon's answers to requests."""

import functools
import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from provenance import __version__
from provenance.analysis.scorers import Scorers
from provenance.analysis.setup import Setup
from provenance.daemon.channel import Message
from provenance.daemon.turns import AbandonedError, Turns
from provenance.errors import describe
from provenance.evidence import Caller, Excerpt, Priority
from provenance.models.files import ModelFiles

if TYPE_CHECKING:
    from provenance.analysis.analyser import Analyser

_ANALYSERS_KEPT = 8


class Service:
    def __init__(self) -> None:
        self._scorers = Scorers()
        self._turns = Turns()
        self._analyser = functools.lru_cache(_ANALYSERS_KEPT)(self._new_analyser)

    def answer(
        self, request: Message, reply: Callable[[Message], object], abandoned: threading.Event
    ) -> None:
        """Replies as results come. The last reply has "done" or "error"."""
        try:
            if request["action"] == "status":
                models = self._scorers.describe()
                reply({"done": {"pid": os.getpid(), "version": __version__, "models": models}})
                return
            priority = Priority(request["priority"])
            with self._turns.join(priority, abandoned) as checkpoint:
                caller = Caller(priority, checkpoint, lambda device: reply({"device": device}))
                reply({"done": self._work(request, caller, reply)})
        except AbandonedError:
            pass
        except Exception as error:
            reply({"error": describe(error)})

    def _work(self, request: Message, caller: Caller, reply: Callable[[Message], object]) -> object:
        models = (ModelFiles(name, Path(at)) for name, at in request["setup"]["folders"].items())
        on_disk = [files.identity(weights=True) for files in models]
        analyser = self._analyser(json.dumps(request["setup"]), json.dumps(on_disk))
        match request["action"]:
            case "explain":
                return analyser.explain(Excerpt(*request["excerpt"]), caller)
            case "recall":
                return analyser.recall(request["names"], caller, request["screen"])
            case "warm_up":
                analyser.warm_up(caller)
            case _:
                subjects = [[Excerpt(*row) for row in rows] for rows in request["subjects"]]
                for result in analyser.measure(subjects, caller, request["screen"]):
                    reply({"result": result})
        return None

    def _new_analyser(self, setup: str, _files_on_disk: str) -> "Analyser":
        from provenance.analysis.analyser import Analyser  # After the socket is open: it is slow.

        return Analyser(Setup.from_json(json.loads(setup)), self._scorers)
