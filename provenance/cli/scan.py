from argparse import Namespace
from pathlib import Path

from provenance.cli.setup import open_measurer
from provenance.cli.terminal import print_report, progress_bar
from provenance.config.settings import load_settings
from provenance.git.history import History
from provenance.git.repository import Repository
from provenance.jobs.scan import scan


def run(arguments: Namespace) -> int:
    with Repository(Path()) as repository:
        history = History(repository, arguments.revisions, arguments.pathspecs)
        settings = load_settings(arguments.config, Path())
        measurer = open_measurer(settings, arguments)
        report = scan(history, measurer, settings.false_alarm_rate, progress_bar)
    print_report(report, arguments.format, arguments.all)
    return report.exit_status
