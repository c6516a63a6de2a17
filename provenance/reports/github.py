"""Annotations and the job summary of GitHub Actions. Their reader may have no key."""

import re
from collections.abc import Iterator

from provenance.escaping import line_start, printable
from provenance.findings import Report
from provenance.reports.alerts import Alert, Checkout, alerts
from provenance.reports.text import closing_lines, notice_lines, share_lines
from provenance.reports.wording import (
    NEXT_STEP,
    WHAT_A_FLAG_MEANS,
    about_commit,
    odds,
    share_in_words,
    verdict_rule,
)

_MOST_ROWS, _MOST_PLACES = 200, 8
_MARKUP = re.compile(r"[\\`*\[\]<>&|~#@!$]|\b_|_\b|:(?=//)")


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
        sure = f"{alert.message}. {odds(alert.evidence.p_value)}."
        message = "\n".join(
            [sure, _where(alert), verdict_rule(report), WHAT_A_FLAG_MEANS, NEXT_STEP]
        )
        yield _command("notice", message, file=path, line=line, endLine=last, title=title)
    yield from closing_lines(report)
    yield from share_lines(report)


def job_summary(report: Report, checkout: Checkout) -> str:
    """In Markdown."""
    found = sorted(alerts(report, checkout), key=lambda alert: alert.evidence.p_value)
    parts = ["## Provenance", _plain(" ".join([*closing_lines(report), share_in_words(report)]))]
    if not report.is_complete:
        parts.append("**Some code was not examined, so this is no clean result.**")
    if found:
        rows = ["| Verdict | Finding | Where | Commit |", "|---|---|---|---|"]
        for alert in found[:_MOST_ROWS]:
            sure = f"{alert.message}. {odds(alert.evidence.p_value)}."
            commit = f"{it.commit[:10]} {about_commit(it)}" if (it := alert.origin) else ""
            cells = map(_plain, (alert.verdict, sure, _where(alert), commit))
            rows.append(f"| {' | '.join(cells)} |")
        more = f"{len(found) - _MOST_ROWS:,} more are in the log." * (len(found) > _MOST_ROWS)
        parts += ["\n".join(rows), more, verdict_rule(report), WHAT_A_FLAG_MEANS, NEXT_STEP]
    notices = [f"- {_plain(it.plain)}" for it in notice_lines(report, show_all=False)]
    return "\n\n".join(filter(None, [*parts, "\n".join(notices[:_MOST_ROWS])])) + "\n\n"


def _where(alert: Alert) -> str:
    named = [f"{it.path}:{it.marked[0]}-{it.marked[1]}" for it in alert.locations[:_MOST_PLACES]]
    if not named:
        return "It is no longer in the tip."
    more = f" and {count:,} more" if (count := len(alert.locations) - len(named)) else ""
    lead = "Strongest in" if alert.kind == "function" else "Somewhere in"
    return f"{lead} {', '.join(named)}{more}."


def _plain(text: str) -> str:
    """No markup, link or mention."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", printable(text))


def _command(level: str, message: str, **properties: object) -> str:
    listed = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {listed}::{_escaped(message)}"


def _escaped(text: str) -> str:
    return line_start(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))
