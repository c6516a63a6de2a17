import importlib
import os
import sys

from provenance.cli.arguments import parse_arguments
from provenance.cli.failures import run_guarded
from provenance.errors import ProvenanceError


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])

    def run() -> int:
        if not arguments.repository.is_dir():
            raise ProvenanceError(
                f"{arguments.repository} is not a folder. Check the path after -C."
            )
        os.chdir(arguments.repository)
        return int(importlib.import_module(f"provenance.cli.{arguments.command}").run(arguments))

    return run_guarded(run)
