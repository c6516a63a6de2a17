"""One self-contained page. Users' text reaches it only as data, which the script shows as text."""

import base64
import hashlib
import json
from datetime import datetime
from importlib import resources
from pathlib import PurePath
from string import Template
from typing import Any

from provenance import __version__
from provenance.config.settings import Settings
from provenance.escaping import printable
from provenance.evidence import Evidence, Excerpt
from provenance.findings import Finding, Origin, Past, Pool, PoolKind, Report, Share, Verdict
from provenance.reports import wording
from provenance.reports.heat import Explain, fragments
from provenance.reports.text import closing_lines, notice_lines, past_in_words
from provenance.source.units import Unit

_JOINERS = "\u200c\u200d"
"""Emoji and Persian words need them, and they cannot reorder text."""
_UNFLAGGED = {
    Verdict.NOT_DETECTED: "No mark was found. The assistant may still have written it.",
    Verdict.TOO_SHORT: "It is too short to test.",
}


def report_page(report: Report, show_all: bool, explain: Explain | None = None) -> str:
    """With `explain`, tokens are coloured by their evidence. Authors are left out."""
    shares, sure = report.shares, Verdict.WATERMARKED
    rows = [_row(found, explain) for found in (report.findings if show_all else report.flags)]
    rows += (_pool_row(pool, explain) for pool in report.telling_pools)
    verdicts = [row["verdict"] for row in rows]
    gaps = [f"{name}: {reason}" for name, reason in report.failures]
    gaps += (
        f"{wording.in_repository(it.path, it.repository)}: {it.reason}"
        for it in report.skipped
        if not it.is_harmless
    )
    data = {
        "scanned": list(map(_shown, report.scanned)),
        "when": " ".join(filter(None, [_commits(report), f"Made on {datetime.now():%Y-%m-%d}."])),
        "gaps": list(map(_shown, gaps)),
        "share": shares and _share(shares.overall),
        "shareInWords": wording.share_in_words(report),
        "periods": {name: _share(it) for name, it in shares.by_period.items()} if shares else {},
        "folders": {_shown(name): _share(it) for name, it in shares.by_folder.items()}
        if shares
        else {},
        "counts": {it: verdicts.count(it) for it in (sure, Verdict.POSSIBLE)},
        "expected": report.expected_by_chance,
        "meaning": wording.WHAT_A_FLAG_MEANS,
        "rule": wording.verdict_rule(report),
        "closing": list(closing_lines(report)),
        "notices": [line.plain for line in notice_lines(report, show_all=True)],
        "rows": rows,
        "hasColours": explain is not None,
    }
    folder = resources.files(__package__) / "page"
    page, style = ((folder / f"report.{it}").read_text("utf-8") for it in ("html", "css"))
    scripts = ("elements", "view", "summary", "findings")
    script = "".join((folder / f"{name}.js").read_text("utf-8") for name in scripts)
    return Template(page).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        version=__version__,
    )


def _shown(text: str) -> str:
    return printable(text, keep="\n\t" + _JOINERS)


def _commits(report: Report) -> str:
    if report.commits is None:
        return ""
    return (
        f"{wording.counted(report.commits, 'commit')} {wording.period_in_words(report)}".strip()
        + "."
    )


def _share(share: Share) -> dict[str, Any]:
    return share._asdict() | {"isConclusive": share.is_conclusive}


def _row(found: Finding, explain: Explain | None) -> dict[str, Any]:
    part = _part(found.unit, found.past, found.excerpt, found.settings, explain)
    notes = [_UNFLAGGED.get(found.verdict) or _claim(wording.headline(found), found.decisive)]
    if where := wording.marked_part(found):
        notes.append(f"The mark: {where}.")
    origin = found.past.origin if found.past else None
    return _columns(found.verdict, found.decisive, origin) | {
        "name": part["name"],
        "place": part["path"] + " (deleted)" * part["isDeleted"],
        "note": _shown(" ".join(notes)),
        "parts": [part | {"marked": found.marked_lines}],
    }


def _pool_row(pool: Pool, explain: Explain | None) -> dict[str, Any]:
    parts = [
        _part(unit, pool.pasts.get(unit), pool.excerpts.get(unit), pool.settings, explain)
        | {"marked": unit.added_lines() if unit.addition else None}
        for unit in pool.members
    ]
    claim = _claim(wording.pool_headline(pool), pool.evidence)
    columns = _columns(pool.verdict, pool.evidence, pool.origin)
    return (
        columns
        | ({"subject": ""} if pool.kind == PoolKind.RANGE else {})
        | {
            "name": f"{wording.counted(len(pool.members), 'function')} together",
            "place": _shown(wording.pool_name(pool)) if pool.commit else parts[0]["path"],
            "note": _shown(f"{claim} The test does not say which part is marked."),
            "parts": parts,
        }
    )


def _claim(headline: str, evidence: Evidence) -> str:
    return f"{headline}. {wording.odds(evidence.p_value)}."


def _columns(verdict: Verdict, evidence: Evidence, origin: Origin | None) -> dict[str, Any]:
    return {
        "verdict": verdict,
        "p": evidence.p_value,
        "tokens": evidence.tokens,
        "commit": origin.commit if origin else "",
        "subject": _shown(wording.about_commit(origin)) if origin else "",
        "date": origin.date[:10] if origin else "",
    }


def _part(
    unit: Unit,
    past: Past | None,
    excerpt: Excerpt | None,
    settings: Settings | None,
    explain: Explain | None,
) -> dict[str, Any]:
    """A function: its name and path today, and its source and lines when it was tested."""
    then, now = unit.place, (past and past.tip) or unit.place
    cell = f", cell {then.cell}" if then.cell else ""
    path = wording.in_repository(then.path, then.repository)
    caption = f"{then.name} at {path}{cell}, line {then.start_line}"
    if past:
        caption += f": {past_in_words(past, then, names_author=False)}"
    source = None
    if excerpt:
        found = fragments(excerpt.text, 1, explain(settings, excerpt) if explain else None)
        source = [
            (_shown(excerpt.indentation), None),
            *((_shown(it.text), it.level) for it in found),
        ]
    return {
        "name": _shown(now.name),
        "path": _shown(PurePath(then.repository or "", now.path).as_posix()),
        "isDeleted": bool(past and not past.tip),
        "date": past.origin.date[:10] if past and past.origin else "",
        "caption": _shown(caption),
        "line": then.start_line,
        "source": source,
    }


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
