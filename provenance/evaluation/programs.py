"""Whether code parses, and whether it passes its task's tests."""

import ast
import functools
import subprocess
import sys
import tempfile
import warnings

_SECONDS = 3


def parses(source: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def parsing_part(source: str) -> str:
    """An answer may have been cut off."""
    while source and not parses(source):
        source = source.rpartition("\n")[0]
    return source and source.rstrip() + "\n"


@functools.cache
def passes(source: str, tests: str) -> bool:
    """This runs the code, in an empty folder. It is no sandbox."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            return not subprocess.run(
                [sys.executable, "-IS"],
                input=f"{source}\n{tests}".encode(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=folder,
                timeout=_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            return False
