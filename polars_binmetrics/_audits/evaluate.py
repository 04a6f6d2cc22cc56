"""`evaluate` computes every metric of every model on every slice."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.questions import Values


def evaluate(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    confidence: float | None = None,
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
    classes: Iterable[object] | None = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Compute metrics for each model, overall and on each slice.

    Intervals are DeLong's for the AUC, Wilson's for a proportion, Student's t for a mean loss, and
    the bootstrap's for most others.

    Parameters
    ----------
    frame
        A LazyFrame, a DataFrame, a pandas or Arrow table, or a path, glob, folder or list of them.
    score
        A column, a list of columns or a selector: one per model. A selector skips the label,
        weight, threshold and slice columns. A Struct, List or Array of class probabilities is a
        multiclass model, and adds `class` after `model`: each class against the rest, and null
        for macro averages, `multiclass_accuracy` and `multiclass_log_loss`.
    label
        The true class: a column name or an expression.
    confidence
        Adds intervals at this level: closed-form where the metric has one, else bootstrapped.
        Average precision has the delta method's in slices with at least 100 positives, or
        more under uneven sampling weights.
    memory_limit
        Work in partitions that fit in this much memory: a size such as `"1GB"`, or bytes. Results
        stay exact. Ranking metrics spill to a temporary folder. An interval or test that may need
        a bootstrap of the rows, as average precision's may, is refused.
    client
        A `dask.distributed.Client` whose workers process those partitions. `frame` must then name
        parquet files that the workers can read, and `memory_limit` (by default 500 MB) is per task.
    metrics
        Names or `binm.metric(...)`. By default `roc_auc` and `average_precision`; `precision`,
        `recall`, `fpr` and `mcc` given a threshold or scores in [0, 1]; and `log_loss` and
        `brier` given scores in [0, 1].
    slices
        Columns or expressions to slice by. A tuple crosses its items.
    depth
        Also cross the single items of `slices`, up to this many at a time.
    threshold
        A number, a column, or a mapping from score column to number. By default 0.5.
    weight
        A column, expression or number.
    weight_kind
        `"frequency"` if weight k is k observations, `"sampling"` if each row is one. Intervals
        and tests with weights need it.
    cluster_by
        The id of the unit that was sampled, such as a user with many rows. Intervals and tests
        then take clusters to be independent, `too_small` counts clusters, and the result gains
        `n_clusters`. It is refused with `memory_limit` or `client`.
    pos_label
        The positive class, unless labels are Boolean or 0 and 1.
    classes
        The label that each position of a multiclass score stands for. By default a Struct's field
        names, or 0, 1, 2 and so on.
    min_per_class
        A slice is `too_small` with fewer rows than this of a class that the metric needs.
    resamples, seed
        The bootstrap's size and seed.
    progress
        Whether to show a progress bar; by default on long work in a terminal or notebook.

    Returns
    -------
    DataFrame
        One row per slice, model and metric, overall rows first: `slice_by`, `slice`, `keys` (if
        there are slices), `model`, `metric`, `n`, `n_positive`, `n_missing`, `too_small`,
        `value` and, with `confidence`, `ci_low`, `ci_high` and `ci_method`.

    Examples
    --------
    >>> result = binm.evaluate(
    ...     binm.demo_data(), "boosted", "y", metrics=["roc_auc"], slices=["channel"]
    ... )
    >>> result.select("slice", pl.col("value").round(2)).rows()[:2]
    [('overall', 0.84), ('channel=branch', 0.85)]
    """
    level = None if confidence is None else _options.confidence_level(confidence)
    columns = Columns(score, label, slices, depth, threshold, weight, pos_label, cluster_by)
    settings = Settings(metrics, weight_kind, min_per_class, resamples, seed, progress)
    purpose: Purpose = "value" if level is None else "interval"
    study = open_study(
        "evaluate", frame, columns.multiclass(classes), settings, [purpose], memory_limit, client
    )
    return study.table(study.ask([Values(measure, level) for measure in study.all_measures()]))
