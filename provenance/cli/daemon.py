from argparse import Namespace

from provenance.cli.terminal import print_json
from provenance.daemon.client import daemon_status, stop_daemons
from provenance.escaping import printable


def run(arguments: Namespace) -> int:
    stopped = stop_daemons() if arguments.action == "stop" else 0
    status = daemon_status()
    if arguments.format == "json":
        print_json({"running": status is not None} | (status or {}))
    elif status is None:
        print("The daemon has stopped." if stopped else "The daemon is not running.")
    else:
        print(f"The daemon is running: process {status['pid']}, version {status['version']}.")
        for loaded in status["models"]:
            print(f"  {printable(loaded['model'])} on {loaded['device']}")
    return 0
