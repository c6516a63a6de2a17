"""The one place that starts git. It runs nothing of a repository's, and never sees a key."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from provenance import process
from provenance.errors import ProvenanceError

_SAFE_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "log.showSignature=false")
_GIT = ("git", *(word for setting in _SAFE_SETTINGS for word in ("-c", setting)))
_SAFE_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_FLUSH": "1",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "C",
    "LC_ALL": "C",
}
_CONTENTS = ("GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES")
_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", *_CONTENTS)


class GitError(ProvenanceError):
    pass


class Git:
    """Git in one folder. Quick to import, as the hook asks it at every commit."""

    def __init__(self, folder: Path, variables: Mapping[str, str] | None = None) -> None:
        """Without `variables`, it gets those of the inherited ones that are about this folder."""
        self.folder = folder
        self.variables = _inherited(folder) if variables is None else dict(variables)

    def run(self, *words: str, stdin: bytes = b"", fail_on: str | None = None) -> str:
        """Git's output. `fail_on` names a warning that must count as a failure."""
        environment = process.child_environment(*_LOCATION) | _SAFE_ENVIRONMENT | self.variables
        try:
            done = subprocess.run(
                [*_GIT, *words], input=stdin, capture_output=True, cwd=self.folder, env=environment
            )
        except FileNotFoundError as error:
            raise ProvenanceError("git was not found. Install it, or add it to PATH.") from error
        complaint = done.stderr.decode(errors="replace").strip()
        if done.returncode or (fail_on and fail_on in complaint):
            raise GitError(f"git: {complaint}")
        return os.fsdecode(done.stdout.removesuffix(b"\n"))

    def answer(self, *words: str) -> str | None:
        """None if git says no, or fails."""
        try:
            return self.run(*words)
        except GitError:
            return None

    def start(self, *words: str, stdin: BinaryIO | int = subprocess.PIPE) -> Any:
        """A process to stream from. GitPython ends it once it is no longer referred to."""
        with process.hiding(*_LOCATION):
            import git  # Importing it runs git too.

            return git.Git(self.folder).execute(
                [*_GIT, *words],
                istream=stdin,
                as_process=True,
                env=_SAFE_ENVIRONMENT | self.variables,
            )

    def private_path(self, name: str) -> Path:
        """A file in this worktree's git folder."""
        return self.folder / self.run("rev-parse", "--git-path", name)


def _inherited(folder: Path) -> dict[str, str]:
    """Git tells a hook where it is, which is wrong in any other folder or repository."""
    given = {name: value for name in _LOCATION if (value := process.variable(name))}
    if not given:
        return {}
    paths = {name: os.path.realpath(value) for name, value in given.items()}
    paths |= {name: given[name] for name in given if name == "GIT_ALTERNATE_OBJECT_DIRECTORIES"}
    own = Git(folder, {}).answer("rev-parse", "--absolute-git-dir")
    if own is None:  # The git folder may be kept apart from the working tree.
        work_tree = paths.setdefault("GIT_WORK_TREE", os.path.realpath(os.curdir))
        return paths if "GIT_DIR" in given and folder.resolve().is_relative_to(work_tree) else {}

    index = given.get("GIT_INDEX_FILE", "")
    if index and not os.path.isabs(index):  # Git meant it from the top, where the hook began.
        if (beside := Path(own, os.path.basename(index))).exists():
            paths["GIT_INDEX_FILE"] = str(beside)
        elif not os.path.exists(index):
            del paths["GIT_INDEX_FILE"]
    around_index = os.path.dirname(paths.get("GIT_INDEX_FILE", os.devnull))
    owner = around_index if os.path.exists(os.path.join(around_index, "HEAD")) else own
    is_same = os.path.realpath(paths.get("GIT_DIR", owner)) == os.path.realpath(own)
    return {name: paths[name] for name in _CONTENTS if name in paths} if is_same else {}
