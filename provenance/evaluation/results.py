"""From the scores of samples to the figures of a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from provenance.evaluation.detectors import OURS, stated_threshold
from provenance.evaluation.metrics import Scores, best_f1, detection_at, f1_at, share_of
from provenance.jobs.verdicts import discovery_step

PEOPLE, OTHER_KEYS = "people's texts", "the same texts under other keys"
_FEWEST_FOR_STRICT = 1000
_COLUMNS = {
    "tpr_at_1": "TPR@1%",
    "f1_at_1": "F1@1%",
    "tpr_at_5": "TPR@5%",
    "f1_at_5": "F1@5%",
    "best_f1": "Best F1",
    "tpr_at_0.1": "TPR@0.1%",
    "tpr_at_own_threshold": "Own TPR",
    "fpr_at_own_threshold": "Own FPR",
    "tpr_watermarked": "Watermarked",
}

ByDetector = dict[str, float]


@dataclass
class Comparison:
    """One condition at one temperature."""

    temperature: float
    condition: str
    lengths: list[int] = field(default_factory=list)
    marked: list[ByDetector] = field(default_factory=list)
    negatives: dict[str, list[ByDetector]] = field(
        default_factory=lambda: {PEOPLE: [], OTHER_KEYS: []}
    )

    @property
    def detectors(self) -> list[str]:
        return list(self.marked[0])

    def scores(self, detector: str, negatives: str = OTHER_KEYS) -> tuple[Scores, Scores]:
        marked, unmarked = (
            [row[detector] for row in rows] for rows in (self.marked, self.negatives[negatives])
        )
        return np.array(marked), np.array(unmarked)


def tables(comparisons: list[Comparison], rate: float) -> list[dict[str, Any]]:
    return [
        {
            "temperature": one.temperature,
            "condition": one.condition,
            "samples": len(one.marked),
            "mean_tokens": round(float(np.mean(one.lengths)), 1),
            "negatives": kind,
            "negative_count": len(rows),
            "detectors": {
                name: _figures(name, *one.scores(name, kind), rate) for name in one.detectors
            },
        }
        for one in comparisons
        for kind, rows in one.negatives.items()
        if rows
    ]


def _figures(detector: str, positives: Scores, negatives: Scores, rate: float) -> dict[str, Any]:
    figures: dict[str, Any] = dict.fromkeys(_COLUMNS)
    for percent in (1, 5):
        figures[f"tpr_at_{percent}"] = detection_at(positives, negatives, percent / 100)._asdict()
        figures[f"f1_at_{percent}"] = f1_at(positives, negatives, percent / 100)
    figures["best_f1"] = best_f1(positives, negatives)
    if len(negatives) >= _FEWEST_FOR_STRICT:
        figures["tpr_at_0.1"] = detection_at(positives, negatives, 0.001)._asdict()
    if (threshold := stated_threshold(detector, rate)) is not None:
        figures["tpr_at_own_threshold"] = share_of(positives >= threshold)._asdict()
        figures["fpr_at_own_threshold"] = share_of(negatives >= threshold)._asdict()
    if detector == OURS:  # Each as the only marked function of a small run.
        flags = [p <= min(rate, discovery_step(1)) for p in 10**-positives]
        figures["tpr_watermarked"] = share_of(flags)._asdict()
    return figures


def table_lines(table: dict[str, Any]) -> Iterator[str]:
    yield (
        f"Temperature {table['temperature']:g}, {table['condition']}: {table['samples']:,} "
        f"samples of {table['mean_tokens']:.0f} tokens on average, against {table['negatives']} "
        f"({table['negative_count']:,})"
    )
    rows = [["Detector", *_COLUMNS.values()]]
    rows += ([name, *map(_cell, figures.values())] for name, figures in table["detectors"].items())
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()


def _cell(figure: Any) -> str:
    if isinstance(figure, dict):
        digits = 2 if figure["high"] < 0.02 else 0
        interval = "-".join(f"{100 * figure[end]:.{digits}f}" for end in ("low", "high"))
        return f"{100 * figure['value']:.{digits or 1}f} ({interval})"
    return "-" if figure is None else f"{100 * figure:.1f}"
