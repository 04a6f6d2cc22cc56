"""The report's charts, as Vega-Lite specifications."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics._engines.memory import MemoryEngine
from polars_binmetrics._plot import curves, style
from polars_binmetrics._plot.forest import panel
from polars_binmetrics._plot.groups import Groups
from polars_binmetrics._plot.selection import slices_that_matter
from polars_binmetrics._report.evidence import FINDING_METRICS, Evidence
from polars_binmetrics._study import wording
from polars_binmetrics._study.slicings import Slicing

_MOST_SLICES = 24
_CURVE_POINTS = 200


class Figures(NamedTuple):
    forests: list[dict[str, Any]]
    curves: list[dict[str, Any]]
    calibration: list[dict[str, Any]]
    uncalibrated: list[str]
    """The models whose scores are not probabilities."""


def figures(evidence: Evidence) -> Figures:
    models = evidence.models
    study = evidence.study
    probabilities = [m.name for m in study.models if "log_loss" in study.default_metrics(m)]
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
    study = evidence.study
    assert isinstance(study.engine, MemoryEngine)
    members = [model for model in study.models if model.name in models]
    return Groups(study.inputs, study.engine.held.frame.lazy(), members, Slicing(), ["overall"])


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
