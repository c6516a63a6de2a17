"""SARIF 2.1.0, within what GitHub's code scanning reads."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from provenance import __version__
from provenance.escaping import printable
from provenance.findings import Report, Verdict
from provenance.reports.alerts import Alert, Checkout, alerts
from provenance.reports.wording import CLAIMS, NEXT_STEP, WHAT_A_FLAG_MEANS

_MOST_RELATED = 100
_SUBJECTS = {
    "function": "A function",
    "commit": "The code of a commit, taken together,",
    "branch": "The code of a merged branch, taken together,",
    "range": "The code of a range of commits, taken together,",
    "file": "The code of a file, taken together,",
}
_P_VALUE = "The p-value is how often unmarked code matches a key this well."


def sarif_log(report: Report, checkout: Checkout) -> dict[str, Any]:
    found = list(alerts(report, checkout))
    rules = [_rule(kind, verdict) for kind in _SUBJECTS for verdict in CLAIMS]
    invocation = {
        "executionSuccessful": report.is_complete,
        "toolExecutionNotifications": list(_notifications(report, checkout)),
    }
    run = {
        "tool": {"driver": {"name": "provenance", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": list(_results([alert for alert in found if alert.locations])),
        "properties": {
            "falseAlarmRate": report.false_alarm_rate,
            "expectedByChance": round(report.expected_by_chance, 12),
            "flagsNoLongerInTip": sum(not alert.locations for alert in found),
        },
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _rule_id(kind: str, verdict: Verdict) -> str:
    return verdict if kind == "function" else f"{verdict}-{kind}"


def _rule(kind: str, verdict: Verdict) -> dict[str, Any]:
    summary = f"{_SUBJECTS[kind]} {CLAIMS[verdict]} your assistant's watermark"
    return {
        "id": _rule_id(kind, verdict),
        "shortDescription": {"text": summary},
        "fullDescription": {"text": f"{summary}."},
        "help": {"text": f"{_P_VALUE} {WHAT_A_FLAG_MEANS} {NEXT_STEP}"},
        "defaultConfiguration": {"level": "note"},
    }


def _results(found: list[Alert]) -> Iterator[dict[str, Any]]:
    copies: Counter[tuple[str, str]] = Counter()
    for alert in found:
        first = alert.locations[0]
        digest = hashlib.blake2b(f"{alert.kind} {alert.fingerprint}".encode(), digest_size=8)
        copies[first.path, digest.hexdigest()] += 1
        line_hash = f"{digest.hexdigest()}:{copies[first.path, digest.hexdigest()]}"
        related = enumerate(alert.locations[:_MOST_RELATED], start=1)
        yield {
            "ruleId": _rule_id(alert.kind, alert.verdict),
            "level": "note",
            "message": _message(alert.message),
            # A pull request shows an alert only if all of its lines are in the diff.
            "locations": [_location(first.path, (first.marked[0], first.marked[0]))],
            "relatedLocations": [
                {"id": number, "message": _message(it.name), **_location(it.path, it.function)}
                for number, it in related
            ],
            "partialFingerprints": {"primaryLocationLineHash": line_hash},
            "properties": {
                "pValue": alert.evidence.p_value,
                "tokens": alert.evidence.tokens,
                "watermark": alert.evidence.watermark,
                **({"commit": alert.origin.commit} if alert.origin else {}),
            },
        }


def _notifications(report: Report, checkout: Checkout) -> Iterator[dict[str, Any]]:
    for path, reason, repository, _ in report.skipped:
        text = f"{checkout.path(path, repository)} was skipped: {reason}"
        yield {"level": "warning", "message": _message(text)}
    for place in report.unexamined:
        yield {"level": "error", "message": _message(f"{place.name} was not examined in time")}
    for name, reason in report.failures:
        yield {"level": "error", "message": _message(f"{name} was not examined: {reason}")}
    for ignored in report.ignored:
        if ignored.is_new:
            text = f"{ignored.place.name} has a new ignore comment: {ignored.reason}"
            yield {"level": "warning", "message": _message(text)}


def _location(path: str, lines: tuple[int, int]) -> dict[str, Any]:
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(os.fsencode(path))},
            "region": {"startLine": lines[0], "endLine": lines[1]},
        }
    }


def _message(text: str) -> dict[str, str]:
    """Brackets would make links, and braces placeholders."""
    escapes = {"[": "\\[", "]": "\\]", "{": "{{", "}": "}}", "\\": "\\\\"}
    return {"text": printable(text).translate(str.maketrans(escapes))}
