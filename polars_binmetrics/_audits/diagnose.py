"""`diagnose` says what is wrong with a model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._diagnosis.diagnosing import checked_min_harm, diagnosed
from polars_binmetrics._diagnosis.examination import AUC
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.late_labels import checked_min_labelled
from polars_binmetrics._study.periods import Every, Periods, optional_time


def diagnose(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    features: IntoSlices = None,
    min_harm: float | None = None,
    slices: IntoSlices = (),
    depth: int = 2,
    baseline: str | pl.Expr | None = None,
    time: str | pl.Expr | None = None,
    every: Every | None = None,
    min_labelled: float | None = None,
    confidence: float = 0.95,
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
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
    Name each model's distinct faults, the most harmful first.

    A fault is listed once, under the region and kind that explain it best. Regions are the terms
    of one logistic model of the score's residuals, chosen by penalised deviance, and the slices
    that rank badly. Differences that base rates alone produce are not listed. Arguments that are
    not listed here are those of `evaluate`.

    Parameters
    ----------
    features
        Columns, or a selector, to search beside `slices`: numbers and times by range, text,
        Booleans and categories by value, and lists by the values that they hold. A selector skips
        the columns that have another role. Ids, free text and leaks are skipped with a warning.
    min_harm
        Faults that cause a smaller share of the log loss are not listed. By default that is 0.005
        for regions of `features`, and 0 for the others.
    depth
        The most features and slice columns that one region crosses. A period does not count.
    baseline
        The score column of the model in use. It is diagnosed itself only if `score` lists it.
    time, every
        Together, as in `monitor`: look for faults that began in some period and have lasted.
    min_labelled
        As in `change_points`: periods whose labels are still arriving are left out, with a warning.
    confidence
        `1 - confidence` bounds the chance of any false row in the whole table.
    metrics, threshold, resamples, seed
        Each kind of fault has its own metric, so `metrics` must be None. None of them has a
        threshold and nothing is resampled, so the other three have no effect.

    Returns
    -------
    DataFrame
        A row for each fault; empty for healthy models. After `evaluate`'s columns up to
        `too_small` come `kind` (`ranking`, `calibration`, `change`, `regression` or `data`),
        `value`, `reference_value`, `p_adjusted`, `summary` and, with `time`, a fault's first
        `period`. With `features` or `min_harm` there follow `where`, the fault's rows as SQL for
        `pl.sql_expr`, and `harm`, the share of the model's log loss that it causes. `where` is null
        if it would need a column that an expression computes.

    Examples
    --------
    >>> models, features = ["linear", "forest", "boosted"], ["region", "channel", "amount"]
    >>> found = binm.diagnose(binm.demo_data(), models, "y", features=features)
    >>> for fault in found.select("model", "kind", "slice").rows():
    ...     print(fault)
    ('forest', 'calibration', 'overall')
    ('boosted', 'ranking', 'region=west, channel=partner')
    """
    _options.confidence_level(confidence)
    min_harm, min_labelled = checked_min_harm(min_harm), checked_min_labelled(min_labelled)
    if metrics is not None:
        raise InvalidInput(
            "diagnose takes no metrics: each kind of fault has its own",
            "leave metrics out, or search a metric of your choice with worst_slices",
        )
    given = score, label, slices, depth, threshold, weight, pos_label, cluster_by
    carried = optional_time(time, every)
    columns = Columns(*given, baseline=baseline, searched=features, carried=carried, every=every)
    settings = Settings(None, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "diagnose",
        frame,
        columns.multiclass(classes),
        settings,
        ["gap"],
        memory_limit,
        client,
        defaults=[AUC],
    )
    periods = None if every is None else Periods.of(study.engine, every)
    diagnosis = diagnosed(study, confidence, periods, min_harm, min_labelled)
    for caution in diagnosis.cautions:
        caution.warn()
    return diagnosis.table
