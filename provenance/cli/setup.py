"""From arguments to a job."""

import functools
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from provenance.analysis.setup import Setup
from provenance.baseline import read_baseline
from provenance.cli.terminal import progress_bar
from provenance.config.lookup import Configs
from provenance.config.settings import Settings
from provenance.daemon.client import choose_analyser
from provenance.evidence import Analyser
from provenance.jobs.job import Job


def find_setup(settings: Settings, arguments: Namespace, only: str | None = None) -> Setup:
    options = arguments.device, arguments.download, not arguments.no_cache
    return Setup.find(settings, *options, only, arguments.scorer_endpoint)


def open_analyser(setup: Setup, arguments: Namespace) -> Analyser:
    # Without a model there is too little to keep warm to leave a process behind for it.
    return choose_analyser(setup, in_process=arguments.no_daemon or not setup.has_scorer)


def open_job(arguments: Namespace) -> Job:
    job = new_job(arguments, lambda it: open_analyser(find_setup(it, arguments), arguments))
    return replace(job, estimates_share=arguments.command in ("check", "scan"))


def new_job(
    arguments: Namespace, analyser: Callable[[Settings], Analyser], configs: Configs | None = None
) -> Job:
    is_baselined = arguments.baseline and not arguments.no_ignores
    return Job(
        configs or Configs(arguments.config),
        functools.cache(analyser),
        progress_bar,
        may_screen=not arguments.exhaustive,
        lists_all=arguments.all,
        honours_ignores=not arguments.no_ignores,
        use_cache=not arguments.no_cache,
        baseline=read_baseline(arguments.baseline) if is_baselined else {},
        baseline_folder=(arguments.baseline or Path()).absolute().parent,
    )
