"""Agent Trace 0.1.0. It has no field for confidence, so statistics go under `metadata`."""

import uuid
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from provenance import __version__
from provenance.findings import Report, Verdict
from provenance.reports.alerts import Alert, Checkout, Location, alerts


def trace_record(report: Report, checkout: Checkout) -> dict[str, Any]:
    found = list(alerts(report, checkout))
    conversations: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for alert in found:
        # A pool does not say which of its lines are marked, so it attributes none.
        for location in alert.locations if alert.kind == "function" else ():
            contributor = {"type": _contributor(alert, location)}
            conversation = {"contributor": contributor, "ranges": [_range(location)]}
            conversations[location.path].append(conversation)
    return {
        "version": "0.1.0",
        "id": str(uuid.uuid4()),
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        **({"vcs": {"type": "git", "revision": report.tip}} if report.tip else {}),
        "tool": {"name": "provenance", "version": __version__},
        "files": [{"path": path, "conversations": own} for path, own in conversations.items()],
        "metadata": {
            "provenance": {
                "false_alarm_rate": report.false_alarm_rate,
                "expected_by_chance": round(report.expected_by_chance, 12),
                "findings": list(map(_statistics, found)),
                "skipped": [checkout.path(it.path, it.repository) for it in report.skipped],
                "failed": [failure.repository for failure in report.failures],
            }
        },
    }


def _contributor(alert: Alert, location: Location) -> str:
    if alert.verdict != Verdict.WATERMARKED:
        return "unknown"
    return "mixed" if location.is_edited else "ai"


def _range(location: Location) -> dict[str, int]:
    first, last = location.function if location.is_edited else location.marked
    return {"start_line": first, "end_line": last}


def _statistics(alert: Alert) -> dict[str, Any]:
    return {
        "kind": alert.kind,
        "verdict": alert.verdict,
        "p_value": alert.evidence.p_value,
        "tokens": alert.evidence.tokens,
        "watermark": alert.evidence.watermark,
        "commit": alert.origin and alert.origin.commit,
        "functions": [{"path": it.path, "name": it.name, **_range(it)} for it in alert.locations],
    }
