"""Files that .gitattributes calls generated or vendored."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

from provenance.git.repository import Repository

_ATTRIBUTES = ("linguist-generated", "linguist-vendored")


def not_ours(repository: Repository, paths: Iterable[str], *options: str) -> set[str]:
    """Going by the working tree, or with `--cached` by the index."""
    names = b"".join(os.fsencode(path) + b"\0" for path in paths)
    listing = repository.run("check-attr", *options, "-z", "--stdin", *_ATTRIBUTES, stdin=names)
    fields = listing.split("\0")
    pairs = zip(fields[0::3], fields[2::3], strict=False)
    return {path for path, value in pairs if value in ("set", "true")}


def not_ours_at(repository: Repository, commit: str, paths: Iterable[str]) -> set[str]:
    """Going by a commit. Paths are from the top."""
    git_folder = repository.run("rev-parse", "--absolute-git-dir")
    with tempfile.TemporaryDirectory() as folder:
        environment = {"GIT_DIR": git_folder, "GIT_WORK_TREE": folder}
        scratch = Repository(Path(folder), environment | {"GIT_INDEX_FILE": f"{folder}/index"})
        scratch.run("read-tree", "--no-sparse-checkout", commit)
        return not_ours(scratch, paths, "--cached")
