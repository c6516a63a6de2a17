"""The report for programs."""

from typing import Any

from provenance.findings import Finding, Past, Place, Report, Verdict


def report_object(report: Report, show_all: bool) -> dict[str, Any]:
    counts = report.counts
    summary = {
        "functions": len(report.findings),
        **{verdict.replace("-", "_"): counts[verdict] for verdict in Verdict},
        "skipped": [skipped._asdict() for skipped in report.skipped],
        "ignored": [_place(place) | {"reason": reason} for place, reason in report.ignored],
        "unexamined": list(map(_place, report.unexamined)),
        "false_alarm_rate": report.false_alarm_rate,
        "expected_by_chance": round(report.expected_by_chance, 12),
    }
    if report.commits is not None:
        summary |= {"commits": report.commits, "shallow": report.shallow}
    if report.files is not None:
        summary["files"] = report.files
    shown = (found for found in report.findings if show_all or found.verdict.is_flag)
    return {"functions": list(map(finding_object, shown)), "summary": summary}


def finding_object(found: Finding) -> dict[str, Any]:
    return {
        **_place(found.place),
        "verdict": found.verdict,
        "p_value": found.evidence.p_value,
        "score": round(found.evidence.score, 4),
        "tokens": found.evidence.tokens,
        "watermark": found.evidence.watermark,
        **(_past(found.past) if found.past else {}),
    }


def _place(place: Place) -> dict[str, Any]:
    return {
        "path": place.path,
        "name": place.name,
        "start_line": place.start_line,
        "end_line": place.end_line,
        **({"cell": place.cell} if place.cell else {}),
    }


def _past(past: Past) -> dict[str, Any]:
    origin = past.origin
    return {
        "commit": origin and origin.commit,
        "author": origin and origin.author,
        "author_email": origin and origin.email,
        "date": origin and origin.date,
        "change": "edited" if past.is_edit else "added",
        "versions": past.versions,
        "in_tip": past.tip is not None,
        "tip": past.tip and {**_place(past.tip), "edited": past.edited_since},
    }
