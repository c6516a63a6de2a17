"""The daemon's answers to requests."""

import functools
import json
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenance import __version__
from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import Setup
from provenance.daemon.channel import Message
from provenance.daemon.gate import AbandonedError, PriorityGate
from provenance.errors import describe
from provenance.evidence import Excerpt, Mode, Priority, RequestContext
from provenance.models.files import ModelFiles

if TYPE_CHECKING:
    from provenance.analysis.analyser import LocalAnalyser

_ANALYSERS_KEPT = 8


class Service:
    def __init__(self) -> None:
        self._scorers = LocalScorers()
        self._gate = PriorityGate()
        self._analyser = functools.lru_cache(_ANALYSERS_KEPT)(self._new_analyser)
        self.follow_ups: set[str] = set()
        """The records of those that are unfinished."""

    def answer(
        self, message: Message, reply: Callable[[Message], object], abandoned: threading.Event
    ) -> None:
        """Replies as results come. The last reply has "done" or "error"."""
        try:
            if message["action"] == "status":
                status = {"pid": os.getpid(), "version": __version__}
                work = {"models": self._scorers.describe(), "follow_ups": list(self.follow_ups)}
                reply({"done": status | work})
                return
            if message["action"] == "follow_up":
                self._follow_up(message["work"], reply)
                return
            priority = Priority(message["priority"])
            with self._gate.join(priority, abandoned) as checkpoint:
                request = RequestContext(
                    priority, checkpoint, lambda device: reply({"device": device})
                )
                reply({"done": self._work(message, request, reply)})
        except AbandonedError:
            pass
        except Exception as error:
            reply({"error": describe(error)})

    def _follow_up(self, row: list[Any], reply: Callable[[Message], object]) -> None:
        """It goes on after its client has left."""
        record, priority = row[0], Priority.FOLLOW_UP
        self.follow_ups.add(record)
        try:
            reply({"done": None})
            from provenance.daemon.follow_up import FollowUp  # After the reply: it is slow.

            with self._gate.join(priority, threading.Event()) as checkpoint:
                FollowUp(*row).finish(self._analyser_for, RequestContext(priority, checkpoint))
        finally:
            self.follow_ups.discard(record)

    def _analyser_for(self, setup: Message) -> "LocalAnalyser":
        models = (ModelFiles(name, Path(at)) for name, at in setup["folders"].items())
        on_disk = [files.identity(weights=True) for files in models]
        served = Setup.from_json(setup).on_server().served
        return self._analyser(json.dumps(setup), json.dumps([on_disk, served]))

    def _work(
        self, message: Message, request: RequestContext, reply: Callable[[Message], object]
    ) -> object:
        analyser = self._analyser_for(message["setup"])
        match message["action"]:
            case "recall":
                return analyser.recall(message["names"], Mode(message["mode"]))
            case "warm_up":
                analyser.warm_up(request)
            case _:
                subjects = [[Excerpt(*row) for row in rows] for rows in message["subjects"]]
                for result in analyser.analyse(subjects, Mode(message["mode"]), request):
                    reply({"result": result})
        return None

    def _new_analyser(self, setup: str, _models: str) -> "LocalAnalyser":
        from provenance.analysis.analyser import (
            LocalAnalyser,  # After the socket is open: it is slow.
        )

        return LocalAnalyser(Setup.from_json(json.loads(setup)), self._scorers)
