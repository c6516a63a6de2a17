"""ROC curves, and detection against length and temperature. Negatives are other keys."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from provenance.evaluation.detectors import OURS
from provenance.evaluation.metrics import roc, threshold_at
from provenance.evaluation.results import Comparison

_PANELS_A_ROW = 3
_LENGTH_GROUPS = 4
_FALSE_ALARMS = 0.01
_RATE_LABEL = "TPR at 1% FPR"

Shown = TypeVar("Shown")


def draw_charts(comparisons: list[Comparison], folder: Path) -> list[Path]:
    each = {f"{one.condition}, temperature {one.temperature:g}": one for one in comparisons}
    by_condition: defaultdict[str, list[Comparison]] = defaultdict(list)
    for one in sorted(comparisons, key=lambda one: one.temperature):
        by_condition[one.condition].append(one)
    return [
        _draw(folder / "roc.svg", each, _roc),
        _draw(folder / "length.svg", each, _by_length),
        _draw(folder / "temperature.svg", by_condition, _by_temperature),
    ]


def _draw(path: Path, panels: Mapping[str, Shown], plot: Callable[[Axes, Shown], None]) -> Path:
    columns = min(len(panels), _PANELS_A_ROW)
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(4 * columns + 1.6, 3.2 * rows), layout="constrained")
    for number, (title, shown) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, number, title=title, ylim=(-0.02, 1.02))
        axes.grid(alpha=0.3)
        plot(axes, shown)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    figure.savefig(path)
    return path


def _line(axes: Axes, detector: str, x: object, y: object, marker: str = "o") -> None:
    width, colour = (2.5, "black") if detector == OURS else (1.2, None)
    axes.plot(
        np.array(x), np.array(y), label=detector, linewidth=width, color=colour, marker=marker
    )


def _roc(axes: Axes, one: Comparison) -> None:
    axes.set(
        xscale="log", xlim=(1e-3, 1), xlabel="False positive rate", ylabel="True positive rate"
    )
    for detector in one.detectors:
        _line(axes, detector, *roc(*one.scores(detector)), marker="")


def _found(one: Comparison, detector: str) -> np.ndarray:
    positives, negatives = one.scores(detector)
    return positives > threshold_at(negatives, _FALSE_ALARMS)


def _by_length(axes: Axes, one: Comparison) -> None:
    axes.set(xlabel="Tokens", ylabel=_RATE_LABEL)
    lengths = np.array(one.lengths)
    groups = np.array_split(np.argsort(lengths), min(_LENGTH_GROUPS, len(lengths)))
    for detector in one.detectors:
        found = _found(one, detector)
        x, y = ([values[at].mean() for at in groups] for values in (lengths, found))
        _line(axes, detector, x, y)


def _by_temperature(axes: Axes, runs: list[Comparison]) -> None:
    axes.set(xlabel="Temperature", ylabel=_RATE_LABEL)
    for detector in runs[0].detectors:
        rates = [_found(one, detector).mean() for one in runs]
        _line(axes, detector, [one.temperature for one in runs], rates)
