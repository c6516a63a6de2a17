"""How the daemon and its clients find each other and talk. Messages are JSON, never pickles."""

import json
import os
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from provenance import __version__
from provenance.config.folders import cache_folder
from provenance.identity import code_digest

HEARTBEAT_SECONDS = 1.0
_LONGEST_SOCKET_PATH = 100

Message = dict[str, Any]


def daemon_folder() -> Path:
    return cache_folder() / "daemon"


def own_file(suffix: str) -> Path:
    """This version's status file, lock, log or socket."""
    return daemon_folder() / f"{__version__}-{code_digest()}{suffix}"


def make_daemon_folder() -> None:
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    daemon_folder().mkdir(mode=0o700, exist_ok=True)
    daemon_folder().chmod(0o700)


def new_address() -> str:
    """A socket in an owner-only folder, or a named pipe on Windows."""
    if sys.platform == "win32":
        return rf"\\.\pipe\provenance-{os.urandom(16).hex()}"
    path = own_file(".socket")
    if len(os.fsencode(path)) > _LONGEST_SOCKET_PATH:
        return os.path.join(tempfile.mkdtemp(prefix="provenance-"), "socket")
    path.unlink(missing_ok=True)
    return str(path)


def send(connection: "Connection[Any, Any]", message: Message) -> None:
    connection.send_bytes(json.dumps(message).encode())


def receive(connection: "Connection[Any, Any]") -> Message:
    return json.loads(connection.recv_bytes())
