"""The files in a folder that git would not ignore."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from provenance.git.attributes import Attributes
from provenance.git.command import GitError
from provenance.git.repository import Repository
from provenance.source.names import SOURCE_SUFFIXES, may_be_python, suffix

_LIST = ("ls-files", "-z", "--cached", "--others", "--deduplicate")
_UNREADABLE_FOLDER = "could not open directory"


def files_in(folder: Path, is_named: bool = True) -> Iterator[tuple[Path, bool]]:
    """Files and links, with those of submodules; and whether each is the project's own work."""
    for name, is_ours in sorted(_listing(folder, is_named).items()):
        path = folder / name
        if path.is_symlink() or path.is_file():
            yield path, is_ours
        elif path.is_dir() and path != folder:
            yield from files_in(path, is_named=False)


def top_of(folder: Path) -> Path:
    """Of the repository around it, or else the current folder."""
    try:
        return Repository(folder).top()
    except GitError:
        return Path.cwd()


def not_checked_out(folder: Path) -> set[Path]:
    """The files outside a sparse checkout, and the folders of submodules that are empty."""
    repository = Repository(top_of(folder))
    listing = repository.answer("ls-files", "-z", "-t", "--stage") or ""
    records = (record.partition("\t") for record in listing.split("\0")[:-1])
    return {
        repository.folder / path
        for about, _, path in records
        if about.startswith("S")
        or (about[2:].startswith("160000") and not (repository.folder / path / ".git").exists())
    }


def _listing(folder: Path, is_named: bool) -> dict[str, bool]:
    try:
        with Repository(folder) as repository:
            is_below_top = repository.run("rev-parse", "--show-prefix")
            return _list(repository, is_named and bool(is_below_top))
    except GitError as error:
        if "not a git repository" not in str(error):
            raise
    # An empty stand-in repository makes git apply .gitignore files where there is none.
    with tempfile.TemporaryDirectory() as stand_in:
        Repository(Path(stand_in), {"GIT_DIR": stand_in}).run("init", "--template=")
        variables = {"GIT_DIR": stand_in, "GIT_WORK_TREE": str(folder.absolute())}
        with Repository(folder, variables) as repository:
            return _list(repository, is_named and folder.resolve() != Path.cwd())


def _list(repository: Repository, is_singled_out: bool) -> dict[str, bool]:
    """A folder that is singled out is examined even if git ignores the Python in it."""

    def names(*options: str) -> list[str]:
        return repository.run(*_LIST, *options, fail_on=_UNREADABLE_FOLDER).split("\0")[:-1]

    found = names("--exclude-standard")
    if is_singled_out and (
        not any(suffix(name) in SOURCE_SUFFIXES or name.endswith("/") for name in found)
        or repository.answer("check-ignore", "--no-index", "any-new-file.py") is not None
    ):
        found = names()
    attributes = Attributes(repository)
    return {name: not may_be_python(name) or attributes.is_ours(name) for name in found}
