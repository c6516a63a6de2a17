"""The files in a folder that git would not ignore."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from provenance.git.attributes import not_ours
from provenance.git.command import GitError
from provenance.git.repository import Repository
from provenance.source.names import may_be_python

_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate")
_UNREADABLE_FOLDER = "could not open directory"


def files_in(folder: Path) -> Iterator[tuple[Path, bool]]:
    """Files and links, with those of submodules; and whether each is the project's own work."""
    for name, is_ours in sorted(_listing(folder).items()):
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield path, is_ours
        elif path.is_dir() and path != folder:
            yield from files_in(path)


def top_of(folder: Path) -> Path:
    """Of the repository around it, or else the current folder."""
    try:
        return Repository(folder).top()
    except GitError:
        return Path(os.getcwd())


def _listing(folder: Path) -> dict[str, bool]:
    try:
        # Empty for a folder that is itself ignored. Named outright, it should be examined.
        if listing := _list(Repository(folder)):
            return listing
    except GitError as error:
        if "not a git repository" not in str(error):
            raise
    # An empty stand-in repository makes git apply .gitignore files where there is none.
    with tempfile.TemporaryDirectory() as stand_in:
        Repository(Path(stand_in), {"GIT_DIR": stand_in}).run("init", "--template=")
        environment = {"GIT_DIR": stand_in, "GIT_WORK_TREE": str(folder.absolute())}
        return _list(Repository(folder, environment))


def _list(repository: Repository) -> dict[str, bool]:
    names = repository.run(*_LIST, fail_on=_UNREADABLE_FOLDER).split("\0")[:-1]
    others = not_ours(repository, filter(may_be_python, names))
    return {name: name not in others for name in names}
