"""These are the documented chart functions. Each loads Altair only when called."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_binmetrics._extras import require
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight
from polars_binmetrics._plot.groups import By, ChartGroups
from polars_binmetrics._reductions.bins import IntoBins, Strategy
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import IntoScores, IntoThresholds

if TYPE_CHECKING:
    from polars_binmetrics._plot.style import Chart


def roc(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    max_points: int | None = None,
) -> Chart:
    """
    Draw ROC curves: the true-positive rate against the false-positive rate.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    max_points
        The most points on one curve. By default a few hundred, and fewer with many curves.

    Examples
    --------
    >>> chart = binm.plot.roc(binm.demo_data(1000), ["linear", "boosted"], "y")
    """
    require("altair", "plot")
    from polars_binmetrics._plot.curves import roc as draw

    return draw(ChartGroups.of(frame, score, label, by, weight, pos_label), max_points)


def pr(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    max_points: int | None = None,
) -> Chart:
    """
    Draw precision against recall, over a line at the share of positives.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    max_points
        The most points on one curve. By default a few hundred, and fewer with many curves.

    Examples
    --------
    >>> chart = binm.plot.pr(binm.demo_data(1000), "boosted", "y", by="channel")
    """
    require("altair", "plot")
    from polars_binmetrics._plot.curves import pr as draw

    return draw(ChartGroups.of(frame, score, label, by, weight, pos_label), max_points)


def calibration(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    bins: IntoBins = 10,
    strategy: Strategy = "uniform",
    weight_kind: WeightKind | None = None,
) -> Chart:
    """
    Draw the share of positives against the mean score, in bins of the score.

    Each bin has a 95% Wilson interval, and a dot whose size shows its rows.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    bins
        The number of bins, or their ascending inner edges. If no score is above 0.2, a number of
        uniform bins divides the scores' own range.
    strategy
        `"uniform"` for bins of equal width, `"quantile"` for bins of equal size.
    weight_kind
        `"frequency"` if weight k is k observations, `"sampling"` if each row is one. Without it,
        an interval is the wider of the two.

    Examples
    --------
    >>> chart = binm.plot.calibration(binm.demo_data(1000), "forest", "y", bins=5)
    """
    require("altair", "plot")
    from polars_binmetrics._plot.curves import calibration as draw

    return draw(
        ChartGroups.of(frame, score, label, by, weight, pos_label), bins, strategy, weight_kind
    )


def decision(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    thresholds: Iterable[float | Decimal] | None = None,
) -> Chart:
    """
    Draw net benefit against the threshold, with the lines of treating all and treating none.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    thresholds
        Risks in [0, 1). By default 0.01 to 0.99, and fewer with many curves.

    Examples
    --------
    >>> chart = binm.plot.decision(binm.demo_data(1000), "boosted", "y", by="channel")
    """
    require("altair", "plot")
    from polars_binmetrics._plot.curves import decision as draw

    return draw(ChartGroups.of(frame, score, label, by, weight, pos_label), thresholds)


def thresholds(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    metrics: MetricLike | Iterable[MetricLike] = ("precision", "recall", "f1"),
    thresholds: Iterable[float | Decimal] | None = None,
    max_points: int | None = None,
) -> Chart:
    """
    Draw threshold metrics against the threshold.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    metrics
        The threshold metrics to draw.
    thresholds
        Where to compute them. By default, at the observed scores.
    max_points
        The most points on one curve. By default a few hundred, and fewer with many curves.

    Examples
    --------
    >>> chart = binm.plot.thresholds(binm.demo_data(1000), "boosted", "y", metrics=["mcc"])
    """
    require("altair", "plot")
    from polars_binmetrics._plot.thresholds import thresholds as draw

    return draw(
        ChartGroups.of(frame, score, label, by, weight, pos_label), metrics, thresholds, max_points
    )


def confusion(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    threshold: IntoThresholds = None,
) -> Chart:
    """
    Draw confusion matrices, shaded by each cell's share of its actual class.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    threshold
        A number, a column, or a mapping from score column to number. A row is predicted positive
        when `score >= threshold`. By default 0.5, for scores in [0, 1].

    Examples
    --------
    >>> chart = binm.plot.confusion(binm.demo_data(1000), "boosted", "y", threshold=0.3)
    """
    require("altair", "plot")
    from polars_binmetrics._plot.confusion import confusion as draw

    return draw(ChartGroups.of(frame, score, label, by, weight, pos_label, threshold))


def distribution(
    frame: Any,
    score: IntoScores,
    label: IntoColumn,
    *,
    by: By = None,
    weight: IntoWeight = None,
    pos_label: object = None,
    bins: int | None = None,
) -> Chart:
    """
    Draw a histogram of the score for each class. The bars of a class add up to 100%.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a parquet path or glob, or anything `pl.DataFrame` takes.
    score
        A column, a list of columns or a selector: one model each.
    label
        The column of true classes.
    by
        Columns or expressions whose values split the rows into segments.
    weight
        A column of row weights.
    pos_label
        The label of the positive class, unless labels are Boolean or 0 and 1.
    bins
        The number of bins, of equal width. By default 40, and fewer with many panels.

    Examples
    --------
    >>> chart = binm.plot.distribution(binm.demo_data(1000), "boosted", "y")
    """
    require("altair", "plot")
    from polars_binmetrics._plot.distribution import distribution as draw

    return draw(ChartGroups.of(frame, score, label, by, weight, pos_label), bins)


def forest(result: pl.DataFrame) -> Chart:
    """
    Draw an audit's estimates and intervals: a row for each slice, a panel for each metric.

    Parameters
    ----------
    result
        From `evaluate` or `calibration`, whose values are drawn; from `compare`, `gaps`,
        `worst_slices` or `leaderboard`, whose differences are; from `impact_ratios`; or from
        `diagnose`, whose values are drawn beside their references. Beyond 60 slices, the chart
        keeps the significant and the largest, and says so.

    Examples
    --------
    >>> result = binm.evaluate(binm.demo_data(1000), "boosted", "y", slices=["region"])
    >>> chart = binm.plot.forest(result)
    """
    require("altair", "plot")
    from polars_binmetrics._plot.forest import forest as draw

    return draw(result)


def over_time(result: pl.DataFrame) -> Chart:
    """
    Draw a metric over time, with a panel for each metric and slice. No period is left out.

    Parameters
    ----------
    result
        From `monitor`: each period's value and band, the reference level and the flagged periods.
        From `change_points`: the level before and after each shift. From `estimate`: each estimate
        with its band, and the realised values. From `drift`: a panel for each feature.

    Examples
    --------
    >>> result = binm.monitor(
    ...     binm.demo_data(5000), "boosted", "y", time="date", every="1mo",
    ...     reference=("2025-01-01", "2025-04-01"), metrics=["roc_auc"],
    ... )
    >>> chart = binm.plot.over_time(result)
    """
    require("altair", "plot")
    from polars_binmetrics._plot.over_time import over_time as draw

    return draw(result)
