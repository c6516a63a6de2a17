"""The questions we ask git, each named for its answer."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

from provenance.errors import ProvenanceError
from provenance.git.command import Git, GitError

_RAW_DIFF = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--no-ext-diff", "--no-textconv")
_BLOCK = 2**16


class Commit(NamedTuple):
    id: str
    parents: tuple[str, ...]
    author: str
    email: str
    date: str


class Entry(NamedTuple):
    """A path's content in some tree."""

    path: str
    mode: str
    blob: str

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
        self._reader: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the reader's process. Another starts if it is needed."""
        if self._reader:
            self._reader.communicate()
            self._reader = None

    def commits(self, revisions: Sequence[str], since: str | None = None) -> list[Commit]:
        """Parents before their children, and otherwise in the order they were written."""
        self.require_commits(revisions)
        lines = self.run(
            "rev-list", "--reverse", "--author-date-order", "--no-commit-header",
            "--encoding=UTF-8", "--format=%H%x00%P%x00%aN%x00%aE%x00%aI",
            *([self._age_limit(since)] if since else []), "--end-of-options", *revisions, "--",
        ).split("\n")  # fmt: skip
        rows = (line.split("\0") for line in lines if line)
        return [Commit(row[0], tuple(row[1].split()), *row[2:]) for row in rows]

    def _age_limit(self, since: str) -> str:
        # git takes a date that it cannot read for now, and a bare day at this time of day.
        try:
            if re.fullmatch(r"\d{4}-\d\d-\d\d", since):
                return f"--since={date.fromisoformat(since)} 00:00:00"
            self.run(
                "config",
                "--file",
                os.devnull,
                "--type=expiry-date",
                f"--default={since}",
                "--get",
                "a.b",
            )
        except (GitError, ValueError) as error:
            raise GitError(f"'{since}' is not a date. Give one such as 2025-06-01.") from error
        return f"--since={since}"

    def tips(self, revisions: Sequence[str]) -> list[str]:
        ids = self.run("rev-parse", "--revs-only", *revisions, "--").split()
        return [id for id in ids if not id.startswith("^")]

    def newest(self, commits: Sequence[str]) -> str:
        return commits[0] if len(commits) == 1 else self.run("rev-list", "-1", *commits, "--")

    def top(self) -> Path:
        """Of the working tree, or else the folder that was named."""
        return (self.folder / self.run("rev-parse", "--show-cdup")).resolve()

    def require_commits(self, revisions: Sequence[str]) -> None:
        advice = "Run this in a repository, or name one with -C."
        try:
            self.run("rev-parse", "--git-dir")
            advice = "Name commits that exist, as a range such as main..HEAD."
            self.run("rev-list", "-0", "--end-of-options", *revisions, "--")
            # rev-list passes over a tree or a blob in silence.
            if kinds := self._kinds(self.tips(revisions)) - {"commit"}:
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
            yield from zip(commits, _changes_by_commit(_fields(process.stdout)), strict=False)
            _, complaint = process.communicate()
            if process.returncode:
                raise GitError(f"git: {complaint.decode(errors='replace').strip()}")

    def staged_changes(self) -> list[Change]:
        """The files in the index that differ from every parent of the commit to come."""
        try:
            parents = [self.run("rev-parse", "--verify", "HEAD")]
        except GitError:  # No commit yet.
            parents = [self.run("hash-object", "-t", "tree", os.devnull)]
        if (merging := self.private_path("MERGE_HEAD")).exists():
            parents += merging.read_text().split()
        first, *others = (self.diff("diff-index", "--cached", parent) for parent in parents)
        return [
            Change(sum((other[path].before for other in others), change.before), change.after)
            for path, change in first.items()
            if all(path in other for other in others)
        ]

    def diff(self, command: str, *arguments: str) -> dict[str, Change]:
        fields = self.run(command, *_RAW_DIFF, *arguments, "--").split("\0")[:-1]
        pairs = zip(fields[::2], fields[1::2], strict=True)
        return {path: _parse_change(record, path) for record, path in pairs}

    def shared_hooks_folder(self) -> Path | None:
        """What `core.hooksPath` names. Our own setting of it comes last."""
        values = self.run("config", "--type=path", "--get-all", "core.hooksPath")
        *set_by_others, _ = values.split("\n")
        return self.top() / set_by_others[-1] if any(set_by_others[-1:]) else None

    def hooks_folder(self) -> Path:
        own = self.folder / self.run("rev-parse", "--git-common-dir") / "hooks"
        return self.shared_hooks_folder() or own

    def read(self, entry: Entry, most: int) -> bytes:
        """The content, cut off after the most bytes. GitPython's own reader fails on SHA-256."""
        if self._reader is None:
            self._reader = self.start("cat-file", "--batch")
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


def _fields(stream: IO[bytes]) -> Iterator[str]:
    rest = b""
    while block := stream.read(_BLOCK):
        *fields, rest = (rest + block).split(b"\0")
        yield from map(os.fsdecode, fields)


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
