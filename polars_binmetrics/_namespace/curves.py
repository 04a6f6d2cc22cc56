"""Curves, tables and the choice of a threshold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import polars as pl

from polars_binmetrics._curves import calibration, ranking
from polars_binmetrics._curves import thresholds as cuts
from polars_binmetrics._curves.points import checked_max_points
from polars_binmetrics._metrics.request import MetricLike, request, requests
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods
from polars_binmetrics._reductions.bins import Strategy, calibration_binning, checked_bins


class CurveMethods(Methods):
    def roc_curve(
        self,
        label: IntoColumn,
        *,
        max_points: int | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        limit = checked_max_points(max_points)
        return self._apply(
            "roc_curve", label, weight, pos_label, lambda rows: ranking.roc_curve(rows, limit)
        )

    def pr_curve(
        self,
        label: IntoColumn,
        *,
        max_points: int | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        limit = checked_max_points(max_points)
        return self._apply(
            "pr_curve", label, weight, pos_label, lambda rows: ranking.pr_curve(rows, limit)
        )

    def threshold_table(
        self,
        label: IntoColumn,
        metrics: MetricLike | Iterable[MetricLike] = (),
        *,
        thresholds: Iterable[float | Decimal] | None = None,
        max_points: int | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        wanted = list(map(cuts.at_any_threshold, requests(metrics, reserved=cuts.TABLE_FIELDS)))
        limit = checked_max_points(max_points)
        given = cuts.descending_thresholds(thresholds, limit)
        return self._apply(
            "threshold_table",
            label,
            weight,
            pos_label,
            lambda rows: cuts.threshold_table(rows, wanted, given, limit),
        )

    def calibration_curve(
        self,
        label: IntoColumn,
        *,
        bins: int = 10,
        strategy: Strategy = "uniform",
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        calibration_binning(bins, strategy)  # Bad options fail here, not when the query is planned.
        return self._apply(
            "calibration_curve",
            label,
            weight,
            pos_label,
            lambda rows: calibration.calibration_curve(rows, bins, strategy),
        )

    def gains_table(
        self,
        label: IntoColumn,
        *,
        bins: int = 10,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        count = checked_bins(bins)
        return self._apply(
            "gains_table", label, weight, pos_label, lambda rows: ranking.gains_table(rows, count)
        )

    def best_threshold(
        self,
        label: IntoColumn,
        metric: MetricLike = "youden_j",
        *,
        at_least: Mapping[Any, float] | None = None,
        at_most: Mapping[Any, float] | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        objective = cuts.at_any_threshold(request(metric))
        if objective.entry.direction == "none":
            raise ValueError(
                f"binm: {objective.entry.name} has no better direction to optimise; "
                "use it in at_least or at_most"
            )
        limits = cuts.constraints(at_least, at_most)
        return self._apply(
            f"{objective.name}_best_threshold",
            label,
            weight,
            pos_label,
            lambda rows: cuts.best_threshold(rows, objective, limits),
        )
