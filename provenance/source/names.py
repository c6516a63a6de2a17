"""What a file's name says about it."""

import functools
import os

SOURCE_SUFFIXES = (".py", ".pyi", ".pyw")
NOTEBOOK_SUFFIX = ".ipynb"

_OTHER_SOURCE_SUFFIXES = frozenset({
    ".bash", ".c", ".cc", ".cjs", ".clj", ".cpp", ".cs", ".cu", ".cxx", ".dart", ".erl", ".ex",
    ".exs", ".f90", ".fs", ".go", ".groovy", ".h", ".hpp", ".hs", ".java", ".jl", ".js", ".jsx",
    ".kt", ".kts", ".lua", ".m", ".mjs", ".ml", ".mm", ".php", ".pl", ".ps1", ".pxd", ".pyx", ".r",
    ".rb", ".rs", ".scala", ".sh", ".sql", ".svelte", ".swift", ".ts", ".tsx", ".vue", ".zig",
})  # fmt: skip

IN_LFS = "in git LFS, and not fetched. Run `git lfs pull`"
NO_CONFIG = "no config file applies to it"
OUT_OF_TIME = "out of time"

# Reasons to skip a file that leave no code unexamined.
NOT_PYTHON = "not Python source"
SYMBOLIC_LINK = "a symbolic link"
ENVIRONMENT = "a virtual environment"


@functools.lru_cache(4096)
def may_be_python(path: str) -> bool:
    """A file without a suffix still needs a Python shebang."""
    return suffix(path) in (*SOURCE_SUFFIXES, NOTEBOOK_SUFFIX, "")


def is_other_language(path: str) -> bool:
    return suffix(path) in _OTHER_SOURCE_SUFFIXES


def suffix(path: str) -> str:
    return os.path.splitext(path)[1].lower()
