"""Annotations for GitHub Actions."""

from collections.abc import Iterator

from provenance.escaping import line_start
from provenance.findings import Report
from provenance.reports.alerts import Checkout, alerts
from provenance.reports.text import closing_lines


def workflow_commands(report: Report, checkout: Checkout) -> Iterator[str]:
    """Warnings come first, since GitHub shows only so many annotations."""
    for name, reason in report.failures:
        yield _command("error", f"{name} was not examined: {reason}", title="Not examined")
    for ignored in report.ignored:
        if ignored.is_new:
            place, reason = ignored.place, ignored.reason or "no reason given"
            yield _command(
                "warning",
                f"{place.name} is ignored by a new comment: {reason}",
                title="New ignore comment",
                file=checkout.path(place.path, place.repository),
                line=1 if place.cell else place.start_line,
            )
    for skipped in report.skipped:
        if not skipped.is_harmless:
            file = checkout.path(skipped.path, skipped.repository)
            yield _command("warning", f"Skipped: {skipped.reason}", title="Not examined", file=file)
    for alert in alerts(report, checkout):
        title = f"Provenance: {alert.verdict}"
        if not alert.locations:
            yield _command("notice", f"{alert.message}. It is no longer in the tip.", title=title)
            continue
        path, (line, last) = alert.locations[0].path, alert.locations[0].marked
        yield _command("notice", alert.message, file=path, line=line, endLine=last, title=title)
    yield from closing_lines(report)


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return line_start(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
