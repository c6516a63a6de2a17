import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from provenance.cli.setup import open_measurer
from provenance.cli.terminal import print_report, progress_bar
from provenance.config.settings import FILE_NAME, load_settings
from provenance.demo.project import build_project
from provenance.escaping import printable
from provenance.git.history import History
from provenance.git.repository import Repository
from provenance.jobs.scan import scan


def run(arguments: Namespace) -> int:
    folder = arguments.folder
    notes = sys.stderr if arguments.format == "json" else sys.stdout
    build_project(folder)
    print(
        f"{printable(str(folder))} is a git repository in which a watermarked model wrote three "
        "functions.\nScanning it with SmolLM2-135M (a download of 270 MB, the first time).\n",
        file=notes,
        flush=True,
    )
    settings = load_settings(folder / FILE_NAME)
    measurer = open_measurer(settings, arguments)
    with Repository(folder, {"GIT_DIR": str(folder.absolute() / ".git")}) as repository:
        history = History(repository, ["HEAD"], [])
        report = scan(history, measurer, settings.false_alarm_rate, progress_bar)
    print_report(report, arguments.format, show_all=False)

    command = printable(_own_command())
    print(
        f"\nNext, try:\n  cd {printable(shlex.quote(str(folder)))}\n"
        f"  {command} explain shop/orders.py:restock_report\n"
        f"  {command} check --all\n"
        f'  {command} generate "Write a Python function that merges two carts."',
        file=notes,
    )
    return 0


def _own_command() -> str:
    """How to start this very copy from another folder, in an environment that is not active."""
    script = Path(sys.argv[0]).absolute()
    if script.stem != "provenance":
        return f"{shlex.quote(sys.executable)} -P -m provenance"
    on_path = shutil.which("provenance")
    return "provenance" if on_path and Path(on_path) == script else shlex.quote(str(script))
