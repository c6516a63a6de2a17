"""Evidence in plain words."""

from provenance.findings import Finding, Verdict
from provenance.reports.wording import marked_part, odds


def hover_markdown(found: Finding) -> str:
    """Holds no text from the source, so nothing there can become markup."""
    evidence = found.evidence
    if found.verdict == Verdict.TOO_SHORT:
        return f"**Too short to test** for a watermark, at {evidence.tokens} tokens."
    figures = f"p = {evidence.p_value:.2g}, over {evidence.tokens:,} tokens"
    if found.verdict == Verdict.NOT_DETECTED:
        return (
            f"**No watermark detected** ({figures}).\n\n"
            "This says nothing about who wrote the code: short or edited code often shows no mark."
        )
    chance = f"{odds(evidence.p_value)} ({figures})."
    if part := marked_part(found):
        chance += f" The mark: {part}."
    if found.verdict == Verdict.WATERMARKED:
        return (
            f"**Watermarked** by `{evidence.watermark}`.\n\n{chance} "
            "At least part of this code very likely came from that assistant."
        )
    return (
        f"**Possibly watermarked** by `{evidence.watermark}`.\n\n{chance} "
        "Among many functions, chance alone could do that."
    )
