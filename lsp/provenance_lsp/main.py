"""`provenance-lsp`."""

import argparse
import os
import sys

from provenance.cli.arguments import add_scoring_options
from provenance.cli.failures import run_guarded
from provenance.config.keys import (
    locate_key,
    parse_key,
    require_no_other_key,
    require_own_key,
    store_key,
)
from provenance.config.lookup import Configs
from provenance.daemon.client import in_ci
from provenance.errors import ProvenanceError


def main() -> int:
    parser = argparse.ArgumentParser(prog="provenance-lsp", description="The language server.")
    parser.add_argument("--stdio", action="store_true", help="the only transport, and the default")
    parser.add_argument(
        "--set-key", metavar="NAME", help="store standard input as this watermark's key, and exit"
    )
    add_scoring_options(parser)
    arguments = parser.parse_args()
    return run_guarded(lambda: _set_key(arguments) if arguments.set_key else _serve(arguments))


def _set_key(arguments: argparse.Namespace) -> int:
    """Where the profile can be found, the key must be one that will work for it."""
    name, key = arguments.set_key, sys.stdin.read().strip()
    settings = Configs(arguments.config).of(None)
    profile = next((it for it in settings.profiles if it.name == name), None) if settings else None
    if profile:
        require_own_key(key, profile, "that key")
        require_no_other_key(key, profile)
    store_key(name, key)
    if profile and settings:
        try:
            used, origin = locate_key(profile, settings)
            if parse_key(used, profile, "the key") != parse_key(key, profile, "the key"):
                raise ProvenanceError(f"{origin} holds another key.")
        except ProvenanceError as error:
            advice = "The variable comes first, so unset it and restart the editor."
            raise ProvenanceError(f"the key is stored, but {error} {advice}") from error
    return 0


def _serve(arguments: argparse.Namespace) -> int:
    # From here on, whatever any library prints goes to standard error.
    protocol = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if arguments.no_daemon or in_ci():
        import numpy  # noqa: F401  On Windows it can hang once another thread reads the input.

    from provenance_lsp.server import create_server

    create_server(arguments).start_io(sys.stdin.buffer, protocol)
    sys.stderr.flush()
    os._exit(0)  # Scoring threads have nothing to save, and the editor should not wait for them.
