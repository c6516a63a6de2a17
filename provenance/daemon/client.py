"""Reaching the daemon, and starting it when there is none. Quick to import."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Connection, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any

from provenance import process
from provenance.analysis.local_scorer import LocalScorers
from provenance.analysis.setup import Setup
from provenance.daemon.channel import (
    Message,
    daemon_folder,
    make_daemon_folder,
    own_file,
    receive,
    send,
)
from provenance.errors import ProvenanceError
from provenance.evidence import (
    DEFAULT_REQUEST,
    Analyser,
    Evidence,
    Mode,
    RequestContext,
    Subject,
)

_ATTEMPTS = 3
_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.01
_KEEPS_STOPPING = "keeps stopping, perhaps for lack of memory"
_LOST = (OSError, EOFError, AuthenticationError)


def in_ci() -> bool:
    return os.environ.get("CI", "").lower() not in ("", "0", "false")


def choose_analyser(
    setup: Setup,
    in_process: bool,
    scorers: LocalScorers | None = None,
    request: RequestContext = DEFAULT_REQUEST,
) -> Analyser:
    if not in_process and not in_ci() and reach_daemon(request.checkpoint):
        return DaemonClient(setup)
    from provenance.analysis.analyser import LocalAnalyser

    return LocalAnalyser(setup, scorers)


class DaemonClient:
    """An `Analyser`. If the daemon dies, what is still unanswered goes to a new one."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self.has_scorer = setup.as_json(), setup.has_scorer

    def analyse(
        self,
        subjects: Sequence[Subject],
        mode: Mode = Mode.FULL,
        request: RequestContext = DEFAULT_REQUEST,
    ) -> Iterator[tuple[int, Evidence]]:
        waiting = dict(enumerate(subjects))
        for _ in range(_ATTEMPTS):
            indices = list(waiting)
            message = {"action": "analyse", "subjects": list(waiting.values()), "mode": mode}
            with suppress(*_LOST):
                for reply in self._ask(message, request):
                    if "result" in reply:
                        number, values = reply["result"]
                        del waiting[indices[number]]
                        yield indices[number], Evidence(*values)
                return
        raise _failure(_KEEPS_STOPPING)

    def recall(
        self, names: Sequence[str], mode: Mode, request: RequestContext = DEFAULT_REQUEST
    ) -> list[Evidence | None]:
        rows = self._answer({"action": "recall", "names": names, "mode": mode}, request)
        return [row and Evidence(*row) for row in rows]

    def warm_up(self, request: RequestContext = DEFAULT_REQUEST) -> None:
        self._answer({"action": "warm_up"}, request)

    def _answer(self, message: Message, request: RequestContext) -> Any:
        for _ in range(_ATTEMPTS):
            with suppress(*_LOST):
                return list(self._ask(message, request))[-1]["done"]
        raise _failure(_KEEPS_STOPPING)

    def _ask(self, message: Message, request: RequestContext) -> Iterator[Message]:
        message = message | {"setup": self._setup, "priority": request.priority}
        with _connect_or_start(request.checkpoint) as connection:
            yield from _converse(connection, message, request)


def reach_daemon(checkpoint: Callable[[], object]) -> bool:
    """Whether one answers, or can be started."""
    try:
        _connect_or_start(checkpoint).close()
    except (OSError, ProvenanceError) as error:
        logging.getLogger(__name__).warning("going on without the daemon: %s", error)
        return False
    return True


def daemon_status(checkpoint: Callable[[], object] = DEFAULT_REQUEST.checkpoint) -> Message | None:
    with suppress(*_LOST), _connect(own_file(".json"), checkpoint) as connection:
        request = RequestContext(checkpoint=checkpoint)
        return list(_converse(connection, {"action": "status"}, request))[-1]["done"]
    return None


def follow_up(work: Sequence[Any], checkpoint: Callable[[], object]) -> None:
    """Returns once the daemon has taken it on."""
    message = {"action": "follow_up", "work": work}
    try:
        with _connect_or_start(checkpoint) as connection:
            list(_converse(connection, message, RequestContext(checkpoint=checkpoint)))
    except _LOST as error:
        raise _failure(_KEEPS_STOPPING) from error


def stop_daemons() -> int:
    """Stop those of every version, and count them."""
    stopped = 0
    for status_file in daemon_folder().glob("*.json"):
        with suppress(*_LOST), _connect(status_file, DEFAULT_REQUEST.checkpoint) as connection:
            send(connection, {"action": "stop"})
            stopped += 1
            _wait(connection, DEFAULT_REQUEST.checkpoint)
    return stopped


def _failure(what: str) -> ProvenanceError:
    return ProvenanceError(
        f"the daemon {what}. Its log is {own_file('.log')}. To do without it, pass --no-daemon."
    )


def _converse(
    connection: "Connection[Any, Any]", message: Message, request: RequestContext
) -> Iterator[Message]:
    send(connection, message)
    reply: Message = {}
    while "done" not in reply:
        _wait(connection, request.checkpoint)
        reply = receive(connection)
        if "error" in reply:
            raise ProvenanceError(reply["error"])
        if "device" in reply:
            request.device(reply["device"])
        yield reply


def _wait(connection: "Connection[Any, Any]", checkpoint: Callable[[], object]) -> None:
    for _ in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
        if connection.poll(_POLL_SECONDS):
            return
        checkpoint()
    raise _failure("does not answer")


def _connect(status_file: Path, checkpoint: Callable[[], object]) -> "Connection[Any, Any]":
    """Both sides prove that they can read the status file before any key is sent."""
    try:
        status = json.loads(status_file.read_bytes())
        address, secret = str(status["address"]), bytes.fromhex(status["secret"])
    except (ValueError, KeyError, TypeError) as error:
        raise OSError("the status file is damaged") from error
    connection = Client(address)
    try:
        _wait(connection, checkpoint)
        answer_challenge(connection, secret)
        deliver_challenge(connection, secret)
    except BaseException:
        connection.close()
        raise
    return connection


def _connect_or_start(checkpoint: Callable[[], object]) -> "Connection[Any, Any]":
    started = None
    for _ in range(int(_PATIENCE_SECONDS / _POLL_SECONDS)):
        with suppress(*_LOST):
            return _connect(own_file(".json"), checkpoint)
        # Status 0: it found the lock taken, by a daemon that may itself be on its way out.
        if started is None or started.returncode == 0:
            started = start_daemon()
        elif started.returncode is not None:
            break
        checkpoint()
        time.sleep(_POLL_SECONDS)
    raise _failure("did not start")


def start_daemon() -> "subprocess.Popen[bytes]":
    make_daemon_folder()
    environment = process.child_environment("GIT_")
    with own_file(".log").open("ab") as log:
        daemon = subprocess.Popen(
            [sys.executable, "-P", "-m", "provenance.daemon"],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=daemon_folder().anchor,
            env=environment | {"PROVENANCE_CACHE_DIR": str(daemon_folder().parent)},
            start_new_session=True,
            # Detached, a venv's launcher would open a console for the interpreter.
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    threading.Thread(target=daemon.wait, daemon=True).start()
    return daemon
