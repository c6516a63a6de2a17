"""From arguments to a job."""

import functools
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

from provenance.analysis.setup import Setup
from provenance.baseline import read_baseline
from provenance.cli.terminal import progress_bar
from provenance.config.lookup import Configs
from provenance.config.settings import Settings
from provenance.daemon.client import choose_measurer
from provenance.evidence import Measurer
from provenance.jobs.job import Job


def find_setup(settings: Settings, arguments: Namespace, only: str | None = None) -> Setup:
    return Setup.find(settings, arguments.device, arguments.download, not arguments.no_cache, only)


def open_measurer(setup: Setup, arguments: Namespace) -> Measurer:
    # Without a model there is too little to keep warm to leave a process behind for it.
    return choose_measurer(setup, in_process=arguments.no_daemon or not setup.has_scorer)


def open_job(arguments: Namespace) -> Job:
    return new_job(arguments, lambda it: open_measurer(find_setup(it, arguments), arguments))


def new_job(
    arguments: Namespace, measurer: Callable[[Settings], Measurer], configs: Configs | None = None
) -> Job:
    is_baselined = arguments.baseline and not arguments.no_ignores
    return Job(
        configs or Configs(arguments.config),
        functools.cache(measurer),
        progress_bar,
        may_screen=not arguments.exhaustive,
        lists_all=arguments.all,
        honours_ignores=not arguments.no_ignores,
        use_cache=not arguments.no_cache,
        baseline=read_baseline(arguments.baseline) if is_baselined else {},
        baseline_folder=(arguments.baseline or Path()).absolute().parent,
    )
