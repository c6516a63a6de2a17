"""The questions we ask git, each named for its answer."""

import functools
import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from provenance.errors import ProvenanceError
from provenance.git.command import Git, GitError
from provenance.git.messages import Message, parse_message

_RAW_DIFF = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-textconv")
_BLOCK = 2**16


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    author: str
    email: str
    date: str
    message: Message


class Entry(NamedTuple):
    """A path's content in some tree."""

    path: str
    mode: str
    blob: str

    @property
    def exists(self) -> bool:
        return self.mode != "000000"

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_link(self) -> bool:
        return self.mode == "120000"


class Change(NamedTuple):
    before: tuple[Entry, ...]
    """One for each parent."""
    after: Entry


class Repository(Git):
    def __init__(
        self, folder: Path, variables: Mapping[str, str] | None = None, is_whole: bool = False
    ) -> None:
        """`is_whole`: the folder must be a repository itself, not merely lie in one."""
        if not folder.is_dir():
            raise ProvenanceError(f"{folder} is not a folder. Name a git repository.")
        ceiling = {"GIT_CEILING_DIRECTORIES": str(folder.resolve().parent)}
        super().__init__(folder, ceiling if is_whole else variables)
        self.resources = ExitStack()
        """Helper processes, which start when they are first needed."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """It can still be used: its helpers start again."""
        self.resources.close()

    def commits(
        self, revisions: Sequence[str], since: datetime | None = None, until: datetime | None = None
    ) -> list[Commit]:
        """Parents before their children, and otherwise in the order they were written."""
        limits = {"max": since, "min": until}
        ages = [f"--{end}-age={max(int(it.timestamp()), 0)}" for end, it in limits.items() if it]
        records = self.run(
            "rev-list", "--reverse", "--author-date-order", "--no-commit-header",
            "--encoding=UTF-8", "--format=%H%x00%P%x00%aN%x00%aE%x00%aI%x00%B%x00",
            *ages, "--end-of-options", *revisions, "--",
        ).split("\0")  # fmt: skip
        rows = zip(*[iter(records)] * 6, strict=False)
        return [
            Commit(id.strip(), tuple(parents.split()), author, email, date, parse_message(message))
            for id, parents, author, email, date, message in rows
        ]

    def ends(self, revisions: Sequence[str]) -> tuple[list[str], list[str]]:
        """The commits that a range names as its tips, and as its bases."""
        ids = self.run("rev-parse", "--revs-only", *revisions, "--").split()
        return [id for id in ids if id[0] != "^"], [id[1:] for id in ids if id[0] == "^"]

    def newest(self, commits: Sequence[str]) -> str:
        return commits[0] if len(commits) == 1 else self.run("rev-list", "-1", *commits, "--")

    def top(self) -> Path:
        """Of the working tree, or else the folder that was named."""
        return (self.folder / self.run("rev-parse", "--show-cdup")).resolve()

    @functools.cached_property
    def git_folder(self) -> Path:
        """This worktree's."""
        return Path(self.run("rev-parse", "--absolute-git-dir"))

    @functools.cached_property
    def common_folder(self) -> Path:
        """The git folder that all worktrees share."""
        return self.folder / self.run("rev-parse", "--git-common-dir")

    @functools.cached_property
    def index(self) -> dict[str, Entry]:
        """By path from the top. Empty in a bare repository."""
        listing = self.answer("ls-files", "-z", "--stage", "--full-name", ":/") or ""
        records = (record.partition("\t") for record in listing.split("\0")[:-1])
        return {path: Entry(path, *about.split()[:2]) for about, _, path in records}

    def require_commits(self, revisions: Sequence[str]) -> None:
        advice = "Run this in a repository, or name one with -C."
        try:
            self.run("rev-parse", "--git-dir")
            advice = "Name commits that exist, as a range such as main..HEAD."
            self.run("rev-list", "-0", "--end-of-options", *revisions, "--")
            # rev-list passes over a tree or a blob in silence.
            if kinds := self._kinds(self.ends(revisions)[0]) - {"commit"}:
                raise GitError(f"{' '.join(revisions)} names a {min(kinds)}.")
        except GitError as error:
            raise GitError(f"{error}\n{advice}") from error

    def _kinds(self, ids: Iterable[str]) -> set[str]:
        return {self.run("cat-file", "-t", id + "^{}") for id in ids}

    def is_shallow_boundary(self, commit: Commit) -> bool:
        if commit.parents:
            return False
        return "\nparent " in self.run("cat-file", "commit", commit.id).partition("\n\n")[0]

    def entries(self, tree: str) -> Iterator[Entry]:
        for record in self.run("ls-tree", "-r", "-z", "--full-tree", tree).split("\0")[:-1]:
            description, _, path = record.partition("\t")
            mode, _, blob = description.split()
            yield Entry(path, mode, blob)

    def changes(
        self, commits: Sequence[Commit], pathspecs: Sequence[str] = ()
    ) -> Iterator[tuple[Commit, list[Change]]]:
        """For each commit, the files that differ from all of its parents."""
        with tempfile.TemporaryFile() as ids:
            ids.writelines(f"{commit.id}\n".encode() for commit in commits)
            ids.seek(0)
            process = self.start(
                "diff-tree", "--stdin", "--always", "--root", "-c", *_RAW_DIFF, "--", *pathspecs,
                stdin=ids,
            )  # fmt: skip
            yield from zip(commits, _changes_by_commit(fields(process.stdout)), strict=False)
            _, complaint = process.communicate()
            if process.returncode:
                raise GitError(f"git: {complaint.decode(errors='replace').strip()}")

    def parents_to_be(self) -> list[str]:
        """Those of the commit to come."""
        head = self.answer("rev-parse", "--verify", "--quiet", "HEAD")
        if (merging := self.private_path("MERGE_HEAD")).exists():
            others = merging.read_text().split()
        else:  # At pre-merge-commit, git names them only in the environment.
            named = (
                re.fullmatch("GITHEAD_([0-9a-f]+)", name, re.IGNORECASE) for name in os.environ
            )
            others = [
                found[1] for found in named if found and self.answer("cat-file", "-t", found[1])
            ]
        return [head, *others] if head else []

    def staged_changes(self, parents: Sequence[str]) -> list[Change]:
        """The files in the index that differ from every parent."""
        trees = parents or [self.run("hash-object", "-t", "tree", os.devnull)]
        words = "diff-index", "--cached", "--ita-invisible-in-index"
        first, *others = (self._diff(*words, tree) for tree in trees)
        return [
            Change(sum((other[path].before for other in others), change.before), change.after)
            for path, change in first.items()
            if all(path in other for other in others)
        ]

    def _diff(self, command: str, *arguments: str) -> dict[str, Change]:
        fields = self.run(command, *_RAW_DIFF, *arguments, "--").split("\0")[:-1]
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return {path: _parse_change(record, path) for record, path in pairs}

    def shared_hooks_folder(self) -> Path | None:
        """What `core.hooksPath` names. Our own setting of it comes last."""
        values = self.run("config", "--type=path", "--get-all", "core.hooksPath")
        *set_by_others, _ = values.split("\n")
        return self.top() / set_by_others[-1] if any(set_by_others[-1:]) else None

    def hooks_folder(self) -> Path:
        return self.shared_hooks_folder() or self.common_folder / "hooks"

    @functools.cached_property
    def _reader(self) -> Any:
        reader = self.start("cat-file", "--batch")
        self.resources.callback(lambda: reader.communicate())
        self.resources.callback(delattr, self, "_reader")
        return reader

    def read(self, entry: Entry, most: int) -> bytes:
        """The content, cut off after the most bytes. GitPython's own reader fails on SHA-256."""
        requests, replies = self._reader.stdin, self._reader.stdout
        requests.write(f"{entry.blob}\n".encode())
        requests.flush()
        header = replies.readline().split()
        if len(header) == 3:
            size = int(header[2])
            content: bytes = replies.read(min(size, most))
            for start in range(len(content), size, _BLOCK):  # All blobs come down one pipe.
                replies.read(min(_BLOCK, size - start))
            if replies.read(1) == b"\n":
                return content
        raise GitError(
            f"git does not have the content of {entry.path} ({entry.blob}). In a partial clone, "
            "fetch it all at once with `git fetch --refetch --no-filter`; "
            "otherwise look for damage with `git fsck`."
        )


def fields(stream: io.BufferedReader) -> Iterator[str]:
    rest = b""
    while block := stream.read1(_BLOCK):
        *complete, rest = (rest + block).split(b"\0")
        yield from map(os.fsdecode, complete)


def _changes_by_commit(fields: Iterator[str]) -> Iterable[list[Change]]:
    changes: list[Change] | None = None
    for field in fields:
        if field.startswith(":") and changes is not None:
            changes.append(_parse_change(field, next(fields)))
            continue
        if changes is not None:
            yield changes
        changes = []
    if changes is not None:
        yield changes


def _parse_change(record: str, path: str) -> Change:
    """A raw record has a colon for each parent, then all modes, all blobs and a status."""
    *words, _ = record.lstrip(":").split()
    modes, blobs = words[: len(words) // 2], words[len(words) // 2 :]
    *before, after = (Entry(path, mode, blob) for mode, blob in zip(modes, blobs, strict=True))
    return Change(tuple(before), after)
