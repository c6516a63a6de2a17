"""Where every failure ends: one message, and a status that no result has."""

import logging
import os
import sys
import traceback
from collections.abc import Callable

from provenance.errors import ProvenanceError
from provenance.reports.escaping import printable

ERROR = 2
INTERRUPTED = 130


def run_guarded(command: Callable[[], int]) -> int:
    logging.basicConfig(format="provenance: %(message)s")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        status = command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return ERROR
    except Exception as error:
        print(f"provenance: error: {describe(error)}", file=sys.stderr)
        return ERROR
    return status


def describe(error: Exception) -> str:
    if isinstance(error, ProvenanceError | OSError):
        return printable(str(error), keep="\n")
    # Another library's message might quote a key, so a bug is told by its type and place.
    places = "".join(traceback.format_tb(error.__traceback__))
    return f"unexpected {type(error).__name__}. Please report it, with these lines:\n{places}"
