"""One self-contained page. Users' text reaches it only as data, which the script shows as text."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from importlib import resources
from string import Template
from typing import Any

from provenance import __version__
from provenance.escaping import printable
from provenance.evidence import Evidence, Excerpt
from provenance.findings import Finding, Pool, Report, Verdict
from provenance.reports.heat import fragments
from provenance.reports.text import closing_lines, notice_lines, past_in_words
from provenance.reports.wording import counted, in_repository, marked_part, pool_name
from provenance.source.units import Place

Explain = Callable[[Finding], Evidence]


def report_page(report: Report, show_all: bool, explain: Explain | None = None) -> str:
    """With `explain`, tokens are coloured by their evidence. Authors are left out."""
    shown = report.findings if show_all else report.flags
    data = {
        "counts": {verdict: report.counts[verdict] for verdict in Verdict},
        "pooled": len(report.telling_pools),
        "expected": report.expected_by_chance,
        "rate": report.false_alarm_rate,
        "closing": list(closing_lines(report)),
        "notices": [line.plain for line in notice_lines(report, show_all=True)],
        "months": _line_counts(report, lambda found: _date(found)[:7]),
        "files": _line_counts(report, _present_path),
        "rows": [_row(found, explain) for found in shown]
        + [_pool_row(pool) for pool in report.telling_pools],
        "hasColours": explain is not None,
    }
    folder = resources.files(__package__) / "page"
    page, style, script = (
        (folder / f"report.{suffix}").read_text("utf-8") for suffix in ("html", "css", "js")
    )
    return Template(page).substitute(
        style=style,
        script=script,
        style_hash=_hash(style),
        script_hash=_hash(script),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        version=__version__,
    )


def _line_counts(report: Report, group_of: Callable[[Finding], str]) -> dict[str, list[int]]:
    """Lines that are watermarked, possible and examined."""
    counts: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for found in report.findings:
        if group := group_of(found):
            counts[group][2] += found.place.end_line + 1 - found.place.start_line
            if lines := found.marked_lines:
                counts[group][found.verdict == Verdict.POSSIBLE] += lines[1] + 1 - lines[0]
    return dict(sorted(counts.items()))


def _date(found: Finding) -> str:
    return found.past.origin.date[:10] if found.past and found.past.origin else ""


def _path(place: Place, repository: str | None) -> str:
    return printable(in_repository(place.path, repository))


def _present_path(found: Finding) -> str:
    return _path((found.past and found.past.tip) or found.place, found.place.repository)


def _row(found: Finding, explain: Explain | None) -> dict[str, Any]:
    place, evidence, past = found.place, found.decisive, found.past
    notes = [
        f"cell {place.cell}" if place.cell else "",
        "only the added lines were tested" if found.unit.addition else "",
        marked_part(found),
        past_in_words(past, place, names_author=False) if past else "",
    ]
    return {
        "verdict": found.verdict,
        "name": printable(place.name),
        "path": _present_path(found),
        "line": place.start_line,
        "p": evidence.p_value,
        "tokens": evidence.tokens,
        "watermark": evidence.watermark,
        "commit": past.origin.commit if past and past.origin else "",
        "date": _date(found),
        "note": "; ".join(filter(None, notes)),
        "marked": found.marked_lines,
        "source": found.excerpt and _source(found.excerpt, explain(found) if explain else None),
    }


def _source(excerpt: Excerpt, evidence: Evidence | None) -> list[tuple[str, str | None]]:
    parts = [
        (printable(it.text, keep="\n\t"), it.level) for it in fragments(excerpt.text, 1, evidence)
    ]
    return [(printable(excerpt.indentation, keep="\t"), None), *parts]


def _pool_row(pool: Pool) -> dict[str, Any]:
    repository = pool.place.repository
    return {
        "verdict": pool.verdict,
        "name": f"{counted(len(pool.members), 'function')} together",
        "path": pool_name(pool) if pool.commit else _path(pool.place, repository),
        "p": pool.evidence.p_value,
        "tokens": pool.evidence.tokens,
        "watermark": pool.evidence.watermark,
        "commit": pool.origin.commit if pool.origin else "",
        "date": pool.origin.date[:10] if pool.origin else "",
        "note": "some of this code carries the mark; the pooled test does not say which part",
        "members": [
            f"{_path(it.place, repository)}:{it.place.start_line} {printable(it.place.name)}"
            for it in pool.members
        ],
    }


def _hash(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
