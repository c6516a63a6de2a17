"""The report for programs."""

from typing import Any

from provenance.evidence import Evidence
from provenance.findings import (
    Finding,
    Ignored,
    Origin,
    Past,
    Pool,
    PoolKind,
    Report,
    Share,
    Shares,
    Skipped,
    Verdict,
)
from provenance.source.units import Place


def report_object(report: Report, show_all: bool) -> dict[str, Any]:
    counts = report.counts
    summary: dict[str, Any] = {
        "functions": len(report.findings),
        **{verdict.replace("-", "_"): counts[verdict] for verdict in Verdict},
        "skipped": list(map(_skipped, report.skipped)),
        "ignored": list(map(_ignored, report.ignored)),
        "excluded": report.excluded,
        "other_languages": report.other_languages,
        "complete": report.is_complete,
        "provisional": report.is_provisional,
        "baselined": report.baselined,
        "stale_baseline": [entry.as_json() for entry in report.stale_baseline],
        "unexamined": list(map(_place, report.unexamined)),
        "false_alarm_rate": report.false_alarm_rate,
        "expected_by_chance": round(report.expected_by_chance, 12),
        "tests": report.tests,
        "watermarked_at_most": report.bar,
        "share": report.shares and _shares(report.shares),
    }
    if report.commits is not None:
        summary |= {"commits": report.commits, "shallow": report.shallow, "since": report.since}
        summary |= {"until": report.until, "dates": report.dates and list(report.dates)}
        summary["failed"] = [failure._asdict() for failure in report.failures]
        summary["lost_workers"] = report.lost_workers
    if report.files is not None:
        summary["files"] = report.files
    pools = report.pools if show_all else report.flagged_pools
    return {
        "functions": list(map(finding_object, report.findings if show_all else report.flags)),
        "commits": [_pool(it) for it in pools if it.kind == PoolKind.COMMIT],
        "ranges": [_pool(it) for it in pools if it.kind in (PoolKind.BRANCH, PoolKind.RANGE)],
        "files": [_pool(it) for it in pools if it.kind == PoolKind.FILE],
        "summary": summary,
    }


def finding_object(found: Finding) -> dict[str, Any]:
    result = _place(found.place) | _evidence(found.evidence, found.verdict)
    if added := found.added:
        result |= {"added_p_value": added.p_value, "added_tokens": added.tokens}
    if found.marked_lines:
        result |= {"marked_lines": list(found.marked_lines), "spelling": found.decisive.spelling}
        result["watermark"] = found.decisive.watermark
    return (
        result
        | {"fingerprint": found.unit.fingerprint}
        | (_past(found.past, found.versions) if found.past else {})
    )


def _evidence(evidence: Evidence, verdict: Verdict) -> dict[str, Any]:
    return {
        "verdict": verdict,
        "p_value": evidence.p_value,
        "score": round(evidence.score, 4),
        "tokens": evidence.tokens,
        "watermark": evidence.watermark,
        "screened": evidence.dismissed and verdict != Verdict.TOO_SHORT,
    }


def _shares(shares: Shares) -> dict[str, Any]:
    def figures(share: Share) -> dict[str, Any]:
        return share._asdict() | {"conclusive": share.is_conclusive}

    return figures(shares.overall) | {
        "by_period": {name: figures(share) for name, share in shares.by_period.items()},
        "by_folder": {name: figures(share) for name, share in shares.by_folder.items()},
    }


def _pool(pool: Pool) -> dict[str, Any]:
    return {
        "kind": pool.kind,
        **_repository(pool.place.repository),
        **(_origin(pool.origin) if pool.commit else {"path": pool.place.path}),
        **_evidence(pool.evidence, pool.verdict),
        "explained": pool.is_explained,
        "functions": [_place(member.place) for member in pool.members],
    }


def _skipped(skipped: Skipped) -> dict[str, Any]:
    return {**_repository(skipped.repository), "path": skipped.path, "reason": skipped.reason}


def _ignored(ignored: Ignored) -> dict[str, Any]:
    state = {"reason": ignored.reason, "stale": ignored.is_stale, "new": ignored.is_new}
    return _place(ignored.place) | state


def _repository(name: str | None) -> dict[str, str]:
    return {"repository": name} if name else {}


def _place(place: Place) -> dict[str, Any]:
    return {
        **_repository(place.repository),
        "path": place.path,
        "name": place.name,
        "start_line": place.start_line,
        "end_line": place.end_line,
        **({"cell": place.cell} if place.cell else {}),
    }


def _origin(origin: Origin | None) -> dict[str, Any]:
    return {
        "commit": origin and origin.commit,
        "author": origin and origin.author,
        "author_email": origin and origin.email,
        "date": origin and origin.date,
        "subject": origin and origin.subject,
        "request": origin and origin.request,
    }


def _past(past: Past, versions: int) -> dict[str, Any]:
    return {
        **_origin(past.origin),
        "change": "edited" if past.is_edit else "added",
        "versions": versions,
        "in_tip": past.tip is not None,
        "tip": past.tip and {**_place(past.tip), "edited": past.edited_since},
    }
