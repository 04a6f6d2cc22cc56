"""`change_points` finds the periods from which a metric lastingly changed."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.change_points import find_change_points
from polars_binmetrics._study.late_labels import Pending, checked_min_labelled
from polars_binmetrics._study.periods import (
    TIME,
    Every,
    Periods,
    checked_horizon,
    warn_past_horizon,
)
from polars_binmetrics._study.verdicts import DecisionRule, refuse_untested


def change_points(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    time: str | pl.Expr,
    every: Every,
    metric: MetricLike = "roc_auc",
    horizon: int | None = None,
    min_labelled: float | None = None,
    min_difference: float | None = None,
    confidence: float = 0.95,
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
    slices: IntoSlices = None,
    depth: int = 1,
    threshold: IntoThresholds = None,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    pos_label: object = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Find the lasting shifts of a metric over time, overall and in each slice.

    It needs no reference, and pools periods, so it can see a step that no single period shows.
    P-values are adjusted for every split and slice searched, and allow for the ordinary variance
    between periods. Arguments that are not listed here are those of `monitor`.

    Parameters
    ----------
    metric
        Any in the catalogue but `ece` and `ks`.
    min_labelled
        By default a period is left out as pending if its share of labelled rows is clearly below
        that of the older periods.
    metrics
        Search each of these in place of `metric`.

    Returns
    -------
    DataFrame
        One row per shift; empty if there is none. `evaluate`'s columns up to `too_small` and
        `value` describe the rows from `period` to the next shift, and `reference_value` the
        segment before. Then come `difference`, `p_adjusted` and `verdict`: `better`, `worse` or
        `different`.

    Examples
    --------
    >>> late = pl.col("date") >= pl.date(2025, 9, 1)
    >>> served = pl.when(late).then("linear").otherwise("boosted").alias("served")
    >>> found = binm.change_points(binm.demo_data(), served, "y", time="date", every="1mo")
    >>> found.select("period", "verdict").rows()
    [(datetime.date(2025, 9, 1), 'worse')]
    """
    rule = DecisionRule(confidence, None, min_difference)
    horizon, min_labelled = checked_horizon(horizon), checked_min_labelled(min_labelled)
    columns = Columns(
        *(score, label, slices, depth, threshold, weight, pos_label, cluster_by),
        carried={TIME: single_column("time", time)},
        every=every,
    )
    wanted = metric if metrics is None else metrics
    settings = Settings(wanted, weight_kind, min_per_class, resamples, seed, progress)
    refuse_untested(settings.named or ())
    study = open_study("change_points", frame, columns, settings, ["gap"], memory_limit, client)
    periods = Periods.of(study.engine, every)
    pending = Pending.of(study, periods.start, min_labelled)
    for note in pending.notes(periods):
        note.warn()
    warn_past_horizon(horizon, len(periods.observed))
    return find_change_points(pending.set_aside(study, periods), periods, rule, horizon)
