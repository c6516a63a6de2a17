"""Findings in a sentence, for the places that show one at a time."""

import re

from provenance.evidence import Evidence, Spelling
from provenance.findings import Finding, Origin, Pool, PoolKind, Report, Share, Verdict

CLAIMS = {Verdict.WATERMARKED: "carries", Verdict.POSSIBLE: "may carry"}
WHAT_A_FLAG_MEANS = (
    "A flag says that some of this code came from the team's assistant. "
    "It does not say who used it, or that the code is faulty."
)
NEXT_STEP = (
    "Review the flagged lines as your team reviews the assistant's code. To accept a function, put "
    "`# provenance: ignore REASON` above it; reviewers see each new such comment."
)
_RAREST = 1e-12
_SPELLINGS: dict[str, str] = {
    Spelling.REINDENTED: "re-indented since it was written",
    Spelling.JSON: "written inside a JSON string",
}


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def in_repository(path: str, repository: str | None) -> str:
    return f"{repository.rstrip('/')}/{path}" if repository else path


def headline(found: Finding) -> str:
    """For a flag."""
    subject = found.place.name if found.place.is_function else "This code"
    if found.unit.addition:
        subject = f"What was added to {found.place.name}"
    return _claim(subject, found.verdict, found.decisive)


def pool_headline(pool: Pool) -> str:
    """For a flag."""
    where = pool_name(pool) if pool.commit else "this file"
    subject = f"Taken together, the code of {counted(len(pool.members), 'function')} in {where}"
    return _claim(subject, pool.verdict, pool.evidence)


def pool_name(pool: Pool) -> str:
    if not (origin := pool.origin):
        return "the staged changes" if pool.commit else pool.place.path
    if pool.kind == PoolKind.RANGE:
        return "the scanned range"
    if pool.kind == PoolKind.BRANCH:
        merged = f"the branch merged in {origin.commit[:10]}"
        return f"request #{origin.request}" if origin.request else merged
    return f"commit {origin.commit[:10]}"


def about_commit(origin: Origin) -> str:
    is_numbered = not origin.request or re.search(rf"[#!]{origin.request}\b", origin.subject)
    return f'"{origin.subject}"' + ("" if is_numbered else f", request #{origin.request}")


def odds(p_value: float) -> str:
    tries = f"about once in {float(f'{1 / max(p_value, _RAREST):.2g}'):,.0f} tries"
    often = "less than once in a trillion tries" if p_value < _RAREST else tries
    return f"Unmarked code matches a key this well {often}"


def verdict_rule(report: Report) -> str:
    """Why the same p-value can get another verdict in another run."""
    possible = f", and possible means p <= {report.false_alarm_rate:g}. The first bar"
    return (
        f"In this run of {counted(report.tests, 'test')}, watermarked means p <= {report.bar:.2g}"
        f"{possible if report.bar < report.false_alarm_rate else '. That bar'} is lower in a "
        "larger run, and higher where much is marked, so that at most 1% of those findings are "
        "false."
    )


def share_in_words(report: Report) -> str:
    """Empty if there is nothing to say."""
    if not (report.shares and (share := report.shares.overall).lines):
        return ""
    lines = f"{counted(share.lines, 'line')} {'examined' if report.commits is None else 'added'}"
    if not share.is_conclusive:
        return f"There is too little evidence to tell the assistant's share of the {lines}."
    return f"The assistant's share of the {lines} is {percentages(share)}."


def percentages(share: Share, label: str = "90% interval: ") -> str:
    if not share.is_conclusive:
        return "too little evidence"
    return f"about {share.estimate:.0%} ({label}{share.low:.0%} to {share.high:.0%})"


def period_in_words(report: Report) -> str:
    limits = {"since": report.since, "until": report.until}
    asked = [f"{end} {at[:16].replace('T', ' ')}" for end, at in limits.items() if at]
    dates = " to ".join(dict.fromkeys(report.dates or ()))
    return " ".join(asked + [f"(dated {dates})"] * bool(dates))


def marked_part(found: Finding) -> str:
    """Empty if there is nothing to add to the flag itself."""
    lines, place = found.marked_lines, found.place
    if lines is None:
        return ""
    is_whole = lines == (place.start_line, place.end_line)
    where = f"lines {lines[0]} to {lines[1]}" if lines[0] < lines[1] else f"line {lines[0]}"
    parts = ["" if is_whole else f"strongest in {where}", _SPELLINGS.get(found.decisive.spelling)]
    return ", ".join(filter(None, parts))


def _claim(subject: str, verdict: Verdict, evidence: Evidence) -> str:
    claim = f"{CLAIMS[verdict]} the watermark '{evidence.watermark}'"
    return f"{subject} {claim} (p = {evidence.p_value:.2g})"
