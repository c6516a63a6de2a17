"""What a file's name says about it."""

import functools
import os

SOURCE_SUFFIXES = (".py", ".pyi", ".pyw")
NOTEBOOK_SUFFIX = ".ipynb"

# Reasons to skip a file that leave no code unexamined.
NOT_PYTHON = "not Python source"
SYMBOLIC_LINK = "a symbolic link"


@functools.lru_cache(4096)
def may_be_python(path: str) -> bool:
    """A file without a suffix still needs a Python shebang."""
    return suffix(path) in (*SOURCE_SUFFIXES, NOTEBOOK_SUFFIX, "")


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()
