"""The daemon's process: its lock, its socket and its end."""

import json
import os
import queue
import threading
import time
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener, answer_challenge, deliver_challenge
from pathlib import Path
from typing import Any, NoReturn

import filelock

from provenance.config.folders import write_privately
from provenance.daemon.channel import (
    HEARTBEAT_SECONDS,
    Message,
    daemon_folder,
    new_address,
    own_file,
    receive,
    send,
)
from provenance.daemon.service import Service

_IDLE_SECONDS = 1800
_WATCH_SECONDS = 0.02


def serve() -> None:
    """Returns at once if another daemon got there first."""
    with suppress(filelock.Timeout), filelock.FileLock(own_file(".lock"), timeout=0):
        _Daemon().run()


class _Daemon:
    def __init__(self) -> None:
        self._idle_seconds = float(os.environ.get("PROVENANCE_DAEMON_IDLE", _IDLE_SECONDS))
        self._service = Service()
        self._secret = os.urandom(32)
        self._address = new_address()
        self._listener = Listener(self._address, backlog=64)
        self._clients: set[Connection[Any, Any]] = set()
        self._last_use = time.monotonic()
        self._status_file = own_file(".json")
        self._status = json.dumps({"address": self._address, "secret": self._secret.hex()})

    def run(self) -> NoReturn:
        own_file(".log").write_text("")
        if os.name == "posix":
            os.chmod(self._address, 0o600)
        write_privately(self._status_file, self._status)
        threading.Thread(target=self._accept, daemon=True).start()
        while self._clients or not (self._is_idle() or self._is_lost()):
            time.sleep(min(1, self._idle_seconds))
        self._exit()

    def _is_idle(self) -> bool:
        if self._service.follow_ups:
            self._last_use = time.monotonic()
        return time.monotonic() - self._last_use > self._idle_seconds

    def _is_lost(self) -> bool:
        """Whether clients can no longer find us, because someone cleared a folder."""
        try:
            has_socket = os.name != "posix" or os.path.exists(self._address)
            return not has_socket or self._status_file.read_text() != self._status
        except OSError:
            return True

    def _exit(self) -> NoReturn:
        with suppress(OSError):
            if not self._is_lost():  # Or the files may be a successor's.
                self._status_file.unlink()
                self._listener.close()
            if (folder := Path(self._address).parent) != daemon_folder():
                folder.rmdir()
        os._exit(0)  # Threads may be deep in the model, and have nothing to save.

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                connection = self._listener.accept()
                self._clients.add(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()
        self._exit()

    def _serve(self, connection: "Connection[Any, Any]") -> None:
        abandoned = threading.Event()
        with connection, suppress(OSError, EOFError, ValueError, AuthenticationError):
            try:
                deliver_challenge(connection, self._secret)
                answer_challenge(connection, self._secret)
                message = receive(connection)
                if message.get("action") == "stop":
                    self._exit()
                # Through a queue, so that a client that stops reading holds up nobody.
                replies: queue.SimpleQueue[Message] = queue.SimpleQueue()
                work = message, replies.put, abandoned
                threading.Thread(target=self._service.answer, args=work, daemon=True).start()
                _relay(replies, connection)
            finally:
                abandoned.set()
                self._last_use = time.monotonic()
                self._clients.discard(connection)


def _relay(replies: "queue.SimpleQueue[Message]", connection: "Connection[Any, Any]") -> None:
    """Until the client hangs up, which it does when it has its answer or no longer wants it."""
    last_sent = time.monotonic()
    while not connection.poll():
        try:
            reply = replies.get(timeout=_WATCH_SECONDS)
        except queue.Empty:
            if time.monotonic() - last_sent < HEARTBEAT_SECONDS:
                continue
            reply = {}
        send(connection, reply)
        last_sent = time.monotonic()
