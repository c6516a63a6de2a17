"""From arguments to something that measures."""

from argparse import Namespace

from provenance.analysis.setup import Setup
from provenance.config.settings import Settings
from provenance.daemon.client import choose_measurer
from provenance.evidence import Measurer


def find_setup(settings: Settings, arguments: Namespace) -> Setup:
    return Setup.find(settings, arguments.device, arguments.download, not arguments.no_cache)


def open_measurer(settings: Settings, arguments: Namespace) -> Measurer:
    setup = find_setup(settings, arguments)
    # Without a model there is too little to keep warm to leave a process behind for it.
    return choose_measurer(setup, in_process=arguments.no_daemon or not setup.has_scorer)
