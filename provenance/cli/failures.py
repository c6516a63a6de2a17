"""Where every failure ends: one message, and a status that no result has."""

import logging
import os
import sys
from collections.abc import Callable

from provenance import process
from provenance.errors import describe

ERROR = 2
INTERRUPTED = 130


def run_guarded(command: Callable[[], int], status_on_error: int = ERROR) -> int:
    logging.basicConfig(format="provenance: %(message)s")
    try:
        with process.claimed():
            status = command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return status_on_error
    except Exception as error:
        print(f"provenance: error: {describe(error)}", file=sys.stderr)
        return status_on_error
    return status
