import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from provenance.cli.output import deliver
from provenance.cli.setup import open_job
from provenance.config.settings import FILE_NAME
from provenance.demo.project import build_project
from provenance.escaping import printable
from provenance.git.history import Range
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
    arguments.config = folder / FILE_NAME
    job = open_job(arguments)
    with Repository(folder, is_whole=True) as repository:
        deliver(scan(repository, Range(), job), arguments, job)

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
