"""How git is run safely, and the one question that cannot wait for GitPython to be imported."""

import os
import subprocess

# A repository's own config must not make us run anything or reach any remote.
SAFE_SETTINGS = ["core.fsmonitor=false", "log.showSignature=false"]
SAFE_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "none",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_OPTIONAL_LOCKS": "0",
}


def staged_paths() -> list[str] | None:
    """None if git fails, which `Repository` will then explain."""
    settings = [word for setting in SAFE_SETTINGS for word in ("-c", setting)]
    listing = ["diff", "--cached", "--name-only", "-z", "--no-renames", "--no-relative"]
    try:
        result = subprocess.run(
            ["git", *settings, *listing], capture_output=True, env=os.environ | SAFE_ENVIRONMENT
        )
    except OSError:
        return None
    return None if result.returncode else os.fsdecode(result.stdout).split("\0")[:-1]
