"""What .gitattributes says of a path."""

import functools
import itertools
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from provenance.git.command import Git, GitError
from provenance.git.repository import Entry, Repository, fields

_NOT_OURS = ("linguist-generated", "linguist-vendored")
_ASKED = (*_NOT_OURS, "working-tree-encoding")
_LARGEST_FILE = 2**24


class Attributes:
    def __init__(self, repository: Repository, tree: Iterable[Entry] | None = None) -> None:
        """Going by a tree, or else by the working tree."""
        self._repository, self._tree = repository, tree
        self._of = functools.cache(self._ask)

    def is_ours(self, path: str) -> bool:
        """Neither generated nor vendored."""
        return not {"set", "true"} & set(self._of(path)[: len(_NOT_OURS)])

    def is_reencoded(self, path: str) -> bool:
        """Whether git stores it as UTF-8, whatever it is on disk."""
        return self._of(path)[-1] not in ("unspecified", "unset")

    def _ask(self, path: str) -> list[str]:
        questions, answers = self._pipes
        questions.write(os.fsencode(path) + b"\0")
        questions.flush()
        if values := list(itertools.islice(answers, 3 * len(_ASKED)))[2::3]:
            return values
        raise GitError(f"git cannot tell the attributes of {path}.")

    @functools.cached_property
    def _pipes(self) -> tuple[IO[bytes], Iterator[str]]:
        git = self._repository if self._tree is None else self._copied(self._tree)
        process = git.start("check-attr", "-z", "--stdin", *_ASKED)
        self._repository.resources.callback(lambda: process.communicate())
        self._repository.resources.callback(delattr, self, "_pipes")
        return process.stdin, fields(process.stdout)

    def _copied(self, tree: Iterable[Entry]) -> Git:
        """Git in a scratch folder with the tree's attribute files. Writing an index runs a hook."""
        repository = self._repository
        folder = Path(repository.resources.enter_context(tempfile.TemporaryDirectory())).resolve()
        for entry in tree:
            if entry.is_file and entry.path.rpartition("/")[2] == ".gitattributes":
                path = (folder / entry.path).resolve()
                if path.is_relative_to(folder):
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(repository.read(entry, _LARGEST_FILE))
        place = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(folder / ".git" / "none")}
        return Git(folder, place | {"GIT_DIR": str(repository.git_folder)})
