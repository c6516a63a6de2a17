"""Building the demo's repository.

`files/marked_*.txt` are answers from `provenance generate` with SmolLM2-1.7B-Instruct and the
settings of `files/provenance.toml`, cut down to the function, and picked from several tries for a
clear mark. The other files carry no mark.
"""

import os
import shutil
import tempfile
from importlib import resources
from pathlib import Path

from provenance.config.keys import DEMO_NAME
from provenance.config.settings import FILE_NAME
from provenance.errors import ProvenanceError
from provenance.git.repository import Repository

_FILES = resources.files(__package__) / "files"

# Each commit appends these shipped files to these paths.
_COMMITS = {
    "Start the shop": {FILE_NAME: FILE_NAME, "cart.txt": "shop/cart.py"},
    "Add discounts": {"marked_discount.txt": "shop/pricing.py"},
    "Add tax and stock": {"tax.txt": "shop/pricing.py", "stock.txt": "shop/orders.py"},
    "Add restocking and receipts": {
        "marked_restock.txt": "shop/orders.py",
        "marked_receipt.txt": "shop/cart.py",
    },
}
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Demo" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "demo@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def build_project(folder: Path) -> None:
    """An earlier demo is kept as it is. Nothing else is ever written over."""
    config = folder / FILE_NAME
    is_ours = config.is_file() and f'name = "{DEMO_NAME}"'.encode() in config.read_bytes()
    if is_ours and (folder / ".git").is_dir():
        return
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ProvenanceError(f"{folder} is in use. Name a new folder: provenance demo DIR")
    with tempfile.TemporaryDirectory() as scratch:
        _commit_all(Path(scratch))
        folder.mkdir(parents=True, exist_ok=True)
        for child in Path(scratch).iterdir():
            shutil.move(child, folder)


def _shipped(name: str) -> str:
    return (_FILES / name).read_text("utf-8")


def _commit_all(root: Path) -> None:
    place = {"GIT_DIR": str(root / ".git"), "GIT_INDEX_FILE": str(root / ".git" / "index")}
    repository = Repository(root, _ENVIRONMENT | place | {"GIT_WORK_TREE": str(root)})
    repository.run("init", "--initial-branch=main")
    (root / "shop").mkdir()
    for message, additions in _COMMITS.items():
        for name, path in additions.items():
            with (root / path).open("a", encoding="utf-8", newline="\n") as file:
                file.write(("\n\n" if file.tell() else "") + _shipped(name))
        repository.run("add", "--all")
        repository.run("commit", "--message", message)
