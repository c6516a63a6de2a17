"""Installing the hook without the pre-commit framework."""

import os
import shlex
import sys
from pathlib import Path

from provenance.errors import ProvenanceError
from provenance.escaping import printable
from provenance.git.repository import Repository

_MARK = "# Written by `provenance-hook install`. Remove it with `provenance-hook uninstall`."
_KEPT_NAME = "pre-commit.before-provenance"
_SCRIPT = """\
#!/bin/sh
{mark}
kept="$(dirname "$0")/{kept}"
if [ -x "$kept" ]; then
    "$kept" "$@" || exit
fi
python={python}
if [ ! -x "$python" ]; then
    echo "provenance: nothing examined, as $python is gone. Install the hook again." >&2
    exit {status}
fi
exec "$python" -P -m provenance_hooks {options}
"""


def install(options: list[str]) -> int:
    """A hook that was there before is kept, and runs first."""
    repository = Repository(Path())
    hook = _hook(repository)
    if repository.shared_hooks_folder():
        raise ProvenanceError(
            f"core.hooksPath is set, so other repositories or people may share {hook}. "
            "Add a line that runs `provenance-hook` to it yourself."
        )
    kept = hook.with_name(_KEPT_NAME)
    if os.path.lexists(hook) and not _is_ours(hook):
        if os.path.lexists(kept):
            raise ProvenanceError(f"both {hook} and {kept} exist. Remove or merge one of them.")
        hook.rename(kept)
        print(f"The existing hook is now {printable(str(kept))}, and still runs first.")
    script = _SCRIPT.format(
        mark=_MARK,
        kept=_KEPT_NAME,
        python=shlex.quote(Path(sys.executable).as_posix()),
        status=2 if "--block" in options else 0,
        options=shlex.join(options),
    )
    hook.parent.mkdir(exist_ok=True)
    hook.write_bytes(os.fsencode(script))
    hook.chmod(0o755)
    print(f"Installed {printable(str(hook))}.")
    return 0


def uninstall() -> int:
    hook = _hook(Repository(Path()))
    if not _is_ours(hook):
        print("The hook is not installed here.")
        return 0
    hook.unlink()
    if os.path.lexists(kept := hook.with_name(_KEPT_NAME)):
        kept.rename(hook)
        print("Put the earlier hook back.")
    print("Uninstalled the hook.")
    return 0


def _hook(repository: Repository) -> Path:
    return repository.hooks_folder() / "pre-commit"


def _is_ours(hook: Path) -> bool:
    return hook.is_file() and _MARK.encode() in hook.read_bytes()
