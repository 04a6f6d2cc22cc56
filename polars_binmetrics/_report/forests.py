"""Forest plots as one grid: a row for each slice, a panel for each metric.

They are laid out in HTML, where a name of any length wraps and still lines up with its row.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics import _wording as wording
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._report.evidence import BASELINE, GAP_METRICS, ReportEvidence
from polars_binmetrics._report.phrases import interval

_MOST_SLICES = 16
_MOST_STEPS = 5


class ForestAxis(NamedTuple):
    ticks: list[float]

    @classmethod
    def over(cls, values: Sequence[float | None]) -> ForestAxis:
        """Choose round ticks that span the finite `values`."""
        finite = [value for value in values if value is not None and math.isfinite(value)]
        low, high = min(finite, default=0.0), max(finite, default=1.0)
        least = max(high - low, 0.001) / _MOST_STEPS
        unit = 10.0 ** math.floor(math.log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        first, last = math.floor(low / step), math.ceil(high / step)
        return cls([round(index * step, 12) for index in range(first, max(last, first + 1) + 1)])

    def place(self, value: float) -> float:
        """Return a value's position, as a percentage of the width."""
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(100 * min(max(share, 0.0), 1.0), 2)


class Point(NamedTuple):
    model: int
    at: float
    span: tuple[float, float] | None
    verdict: str
    tip: str

    @classmethod
    def of(
        cls, row: Mapping[str, Any], field: str, axis: ForestAxis, model: int, tip: str
    ) -> Point:
        low, high = row["ci_low"], row["ci_high"]
        span = None if low is None or high is None else (axis.place(low), axis.place(high))
        return cls(model, axis.place(row[field]), span, row["verdict"] or "", tip)


class Panel(NamedTuple):
    heading: str
    hint: str
    axis: ForestAxis
    guides: list[tuple[int | None, float]]
    """Where each model's overall value is or, without a model, where there is no difference."""
    points: list[list[Point]]
    """The points of each slice."""


class Forest(NamedTuple):
    names: list[str]
    panels: list[Panel]


def forest(evidence: ReportEvidence, by_interest: Integers) -> Forest:
    positions = np.append(0, by_interest[:_MOST_SLICES]).tolist()
    is_shown = pl.col("position").is_in(positions)
    tests, panels = evidence.tests.filter(is_shown), []
    for metric in GAP_METRICS:
        verdicts = tests.filter(check=metric).select("position", "model", "verdict")
        rows = evidence.values.filter(is_shown, metric=metric).join(
            verdicts, on=["position", "model"], how="left", maintain_order="left"
        )
        if rows.height:
            hint = f"{'lower' if metric == 'fpr' else 'higher'} is better"
            heading = wording.metric_name(metric)
            panels.append(_panel(evidence, rows, positions, "value", heading, hint))
    if evidence.baseline is not None:
        rows, heading = tests.filter(check=BASELINE), "AUC minus the baseline's"
        panels.append(_panel(evidence, rows, positions, "difference", heading, "higher is better"))
    return Forest(evidence.names[positions].to_list(), panels)


def _panel(
    evidence: ReportEvidence,
    rows: pl.DataFrame,
    positions: Sequence[int],
    field: str,
    heading: str,
    hint: str,
) -> Panel:
    rows, neutral = rows.drop_nulls(field), [0.0] * (field == "difference")
    axis = ForestAxis.over([*neutral, *rows[field], *rows["ci_low"], *rows["ci_high"]])
    points: dict[int, list[Point]] = {position: [] for position in positions}
    for row in rows.to_dicts():
        lines = [
            f"{row['model']} on {evidence.names[row['position']]}",
            f"{heading}: {wording.number(row[field])} ({interval(row, evidence.confidence)})",
            wording.counted(row["n"], evidence.unit),
            *([f"Verdict: {row['verdict']}"] if row["verdict"] else []),
        ]
        model = evidence.models.index(row["model"])
        points[row["position"]].append(Point.of(row, field, axis, model, "\n".join(lines)))
    guides: list[tuple[int | None, float]] = [(point.model, point.at) for point in points[0]]
    guides = [(None, axis.place(0.0))] if neutral else guides
    return Panel(heading, hint, axis, guides, list(points.values()))
