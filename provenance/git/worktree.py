"""The files in a folder that git would not ignore."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from provenance.git.repository import GitError, Repository

_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
_UNREADABLE_FOLDER = "could not open directory"


def files_in(folder: Path) -> Iterator[Path]:
    """Files and links, with those of submodules and nested repositories."""
    for name in sorted(_listing(folder).split("\0")[:-1]):
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir() and path != folder:
            yield from files_in(path)


def _listing(folder: Path) -> str:
    try:
        # Empty for a folder that is itself ignored. Named outright, it should be examined.
        if listing := Repository(folder).run(*_LIST, fail_on=_UNREADABLE_FOLDER):
            return listing
    except GitError as error:
        if "not a git repository" not in str(error):
            raise
    # An empty stand-in repository makes git apply .gitignore files where there is none.
    with tempfile.TemporaryDirectory() as stand_in:
        Repository(Path(stand_in), {"GIT_DIR": stand_in}).run("init", "--template=")
        environment = {"GIT_DIR": stand_in, "GIT_WORK_TREE": str(folder.absolute())}
        return Repository(folder, environment).run(*_LIST, fail_on=_UNREADABLE_FOLDER)
