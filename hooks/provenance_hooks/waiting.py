"""Results that come after their commit: asking the daemon for one, and showing those that came."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from provenance.escaping import line_start
from provenance.git.command import Git

if TYPE_CHECKING:
    from provenance.git.repository import Repository
    from provenance.jobs.job import Job
    from provenance.jobs.selection import Selection

_FOLDER = "provenance-hook-waiting"
DEFAULT_SECONDS, STATUS_SECONDS = 5.0, 0.25
"""How long a commit waits for the daemon's result, and for word of what it is doing."""


def say(text: str, arguments: Namespace) -> None:
    """Beside a report for people, and apart from one for programs."""
    is_for_people = arguments.format == "text" and not arguments.output
    lines = map(line_start, text.split("\n"))
    print(*lines, sep="\n", file=sys.stdout if is_for_people else sys.stderr)


def hand_over(
    repository: "Repository",
    selection: "Selection",
    job: "Job",
    setups: dict[str, Any],
    checkpoint: Callable[[], object],
) -> None:
    from provenance.daemon.client import follow_up
    from provenance.daemon.follow_up import FollowUp
    from provenance.jobs.hook_record import write_record

    now = datetime.now()
    title = f"what was {'pushed' if selection.revisions else 'staged'} at {now:%H:%M on %Y-%m-%d}"
    record = repository.git_folder / _FOLDER / f"{now:%Y%m%d%H%M%S%f}-{os.getpid()}.json"
    record.parent.mkdir(exist_ok=True)
    # The daemon writes over this, unless it is stopped first.
    write_record(record, f"The full test of {title} was cut short. Run `provenance scan`.")
    variables = {name: it for name, it in repository.variables.items() if name != "GIT_INDEX_FILE"}
    where = str(record), title, str(repository.top()), variables
    follow_up(FollowUp(*where, selection, setups, *FollowUp.describe_job(job)), checkpoint)


def show_earlier_results(git: Git, arguments: Namespace) -> None:
    """Each is shown once."""
    folder = git.answer("rev-parse", "--absolute-git-dir")
    if not folder or not (records := sorted(Path(folder, _FOLDER).glob("*.json"))):
        return
    from provenance.daemon.client import daemon_status
    from provenance.jobs.hook_record import read_record
    from provenance.jobs.progress import OutOfTimeError, until

    try:
        status = daemon_status(until(STATUS_SECONDS))
    except OutOfTimeError:  # It is too busy to say which it has finished.
        return
    for path in records:
        if status is None or str(path) not in status["follow_ups"]:
            if record := read_record(path):
                say(f"{record.text}\n", arguments)
            path.unlink(missing_ok=True)
