"""Findings in a sentence, for the places that show one at a time."""

from provenance.evidence import Evidence, Spelling
from provenance.findings import Finding, Pool, Verdict

CLAIMS = {Verdict.WATERMARKED: "carries", Verdict.POSSIBLE: "may carry"}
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
    if pool.origin:
        return f"commit {pool.origin.commit[:10]}"
    return "the staged changes" if pool.commit else pool.place.path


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
