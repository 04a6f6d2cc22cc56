"""`estimate`: what the metrics will be, before the labels arrive."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._audits.estimate.table import Estimation
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.late_labels import Pending, checked_min_labelled
from polars_binmetrics._study.periods import Every
from polars_binmetrics._study.verdicts import DecisionRule
from polars_binmetrics._study.window import Timing


def estimate(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    reference: Any,
    features: IntoSlices = (),
    time: str | pl.Expr | None = None,
    every: Every | None = None,
    min_labelled: float | None = None,
    min_difference: float | None = None,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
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
    Estimate the metrics of rows whose labels have not arrived.

    The scores are recalibrated on the labelled reference, by `features` and `slices`, and each
    row then counts as positive with its corrected probability. That follows a change in who is
    scored. No estimate can see a change in how the inputs lead to the label before labels do.
    Arguments that are not listed here are those of `monitor`.

    Parameters
    ----------
    label
        Beside a reference that is a frame or path, only that one need have it. Labels outside the
        reference never enter the estimate.
    features
        The columns by which the scores are corrected, as in `recalibrate`.
    metrics
        By default those of `evaluate`.
    min_labelled
        A period with a smaller share of labelled rows has no `realized`.
    resamples, seed
        The intervals come from simulated labels: this many draws, but at most 200.

    Returns
    -------
    DataFrame
        One row per slice, model, metric and period: `evaluate`'s columns up to `too_small`, with
        `n_positive` null, then `period` (with `time`), `value`, `ci_low` and `ci_high` (where the
        metric will fall once these rows have labels), `reference_value`, `realized` (the metric
        itself, once the labels are complete), `unfamiliar` (the share of rows whose score or
        features lie outside all that the reference held) and `verdict`. That is as in `monitor`,
        or `surprise` if `realized` is outside the interval even after adjustment.

    Examples
    --------
    >>> loans = binm.demo_data(60_000)
    >>> partners = loans.tail(30_000).filter(channel="partner").drop("y")
    >>> found = binm.estimate(
    ...     partners, "boosted", "y", reference=loans.head(30_000),
    ...     features=["region", "channel"], metrics=["roc_auc"],
    ... )
    >>> found.select(pl.col("value", "reference_value").round(2), "verdict").row(0)
    (0.82, 0.84, 'worse')
    """
    rule, timing = DecisionRule(confidence, adjust, min_difference), Timing(reference, time, every)
    min_labelled = checked_min_labelled(min_labelled)
    columns = Columns(
        *(score, label, slices, depth, threshold, weight, pos_label, cluster_by),
        searched=features,
        carried=timing.carried,
        every=every,
        reference=timing.frame,
        is_label_optional=True,
    )
    settings = Settings(metrics, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "estimate", frame, columns, settings, ["value"], memory_limit, client, hold_rows=True
    )
    study.sampling.for_inference()
    window = timing.window(study.engine)
    pending = Pending.of(study, window.period_key.value, min_labelled, window.settled)
    estimation = Estimation(study, window, pending, rule)
    table = estimation.table([study.measures(model) for model in study.models])
    for note in estimation.notes(table):
        note.warn()
    return table
