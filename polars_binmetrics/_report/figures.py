"""The report's charts, as Vega-Lite specifications."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics._plot import curves, style
from polars_binmetrics._plot.forest import panel
from polars_binmetrics._plot.groups import Groups
from polars_binmetrics._plot.selection import slices_that_matter
from polars_binmetrics._report import wording
from polars_binmetrics._report.evidence import FINDING_METRICS, Evidence

_MOST_SLICES = 24
_CURVE_POINTS = 200


class Figures(NamedTuple):
    forests: list[dict[str, Any]]
    curves: list[dict[str, Any]]
    calibration: list[dict[str, Any]]
    uncalibrated: list[str]
    """The models whose scores are not probabilities."""


def figures(evidence: Evidence) -> Figures:
    models = list(evidence.scores)
    probabilities = [
        model.name
        for model in evidence.study.models
        if any(item.entry.kind == "probability" for item in model.requests)
    ]
    everyone = _groups(evidence, models)
    points = everyone.points_each(_CURVE_POINTS)
    calibration = []
    if probabilities:
        groups = everyone if probabilities == models else _groups(evidence, probabilities)
        calibration.append(curves.calibration(groups, 10, "uniform"))
    return Figures(
        forests=[_spec(chart, models) for chart in _forests(evidence)],
        curves=[_spec(draw(everyone, points), models) for draw in (curves.roc, curves.pr)],
        calibration=[_spec(chart, models) for chart in calibration],
        uncalibrated=[model for model in models if model not in probabilities],
    )


def _groups(evidence: Evidence, models: list[str]) -> Groups:
    given = evidence.study.arguments
    scores = [evidence.scores[model] for model in models]
    return Groups.of(evidence.frame, scores, given.label, None, given.weight, given.pos_label)


def _forests(evidence: Evidence) -> list[style.Chart]:
    charts: list[style.Chart] = []
    for metric in FINDING_METRICS:
        rows = evidence.values.filter(metric=metric)
        if rows.height:
            shown, notes = _that_fit(rows)
            better = "lower" if metric == "fpr" else "higher"
            heading = f"{wording.metric_name(metric)} ({better} is better)"
            # Values read more easily than gaps, and the shapes still carry the verdicts.
            charts.append(panel(shown.drop("difference", strict=False), heading, notes))
    if evidence.against_baseline is not None:
        shown, notes = _that_fit(evidence.against_baseline.drop("reference_value", strict=False))
        charts.append(panel(shown, "AUC against the baseline", notes))
    return charts


def _that_fit(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    shown = slices_that_matter(rows, _MOST_SLICES + 1)
    total = rows["slice"].n_unique() - 1
    return shown, [f"Showing {_MOST_SLICES} of {total:,} slices"] if total > _MOST_SLICES else []


def _spec(chart: style.Chart, models: list[str]) -> dict[str, Any]:
    """One colour scale for the page, so that a model keeps its colour in a chart of fewer."""
    spec = chart.to_dict(validate=False)
    scale = style.colour_scale(models).to_dict()
    for layer in spec["layer"]:
        if colour := layer["encoding"].get("color"):
            colour["legend"]["values"] = colour["scale"]["domain"]
            colour["scale"] = scale
    return spec
