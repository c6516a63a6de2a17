import os
from argparse import Namespace
from pathlib import Path

from provenance.cli.setup import open_measurer
from provenance.cli.terminal import print_report, progress_bar
from provenance.config.settings import load_settings
from provenance.jobs.check import check


def run(arguments: Namespace) -> int:
    around_paths = Path(os.path.commonpath(list(map(os.path.abspath, arguments.paths))))
    settings = load_settings(arguments.config, around_paths, Path())
    measurer = open_measurer(settings, arguments)
    report = check(arguments.paths, measurer, settings.false_alarm_rate, progress_bar)
    print_report(report, arguments.format, arguments.all)
    return report.exit_status
