"""From arguments to a job."""

from argparse import Namespace
from pathlib import Path

from provenance.analysis.setup import Setup
from provenance.baseline import read_baseline
from provenance.cli.terminal import progress_bar
from provenance.config.settings import Settings, load_settings
from provenance.daemon.client import choose_measurer
from provenance.evidence import Measurer
from provenance.jobs.job import Job


def find_setup(settings: Settings, arguments: Namespace) -> Setup:
    return Setup.find(settings, arguments.device, arguments.download, not arguments.no_cache)


def open_measurer(settings: Settings, arguments: Namespace) -> Measurer:
    setup = find_setup(settings, arguments)
    # Without a model there is too little to keep warm to leave a process behind for it.
    return choose_measurer(setup, in_process=arguments.no_daemon or not setup.has_scorer)


def open_job(arguments: Namespace, *starts: Path) -> Job:
    settings = load_settings(arguments.config, *starts)
    return new_job(settings, arguments, open_measurer(settings, arguments))


def new_job(settings: Settings, arguments: Namespace, measurer: Measurer) -> Job:
    is_baselined = arguments.baseline and not arguments.no_ignores
    return Job(
        measurer,
        settings,
        progress_bar,
        may_screen=not arguments.exhaustive,
        lists_all=arguments.all,
        honours_ignores=not arguments.no_ignores,
        use_cache=not arguments.no_cache,
        baseline=read_baseline(arguments.baseline) if is_baselined else {},
    )
