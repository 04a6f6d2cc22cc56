"""`compare` tests each model against a baseline, on the same rows."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import polars as pl

from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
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
from polars_binmetrics._study.verdicts import WORKING_COLUMNS, DecisionRule, warn_if_untested


def compare(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    baseline: str | pl.Expr,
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
    classes: Iterable[object] | None = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Test each model against a baseline, overall and on each slice.

    Both are measured on the rows where both have a score. Arguments that are not listed here
    are those of `evaluate`.

    The tests are paired: DeLong's for the AUC, McNemar's for a proportion such as recall, a t test
    for a mean loss, and the bootstrap for most others.

    Parameters
    ----------
    baseline
        The score to beat. If `score` includes it among others, it gets no rows of its own.
    confidence
        The level of the intervals. A finding needs `p_adjusted < 1 - confidence`.
    adjust
        `"holm"`, `"bh"` or None: the correction over one model's and metric's tested slices.

    Returns
    -------
    DataFrame
        `evaluate`'s columns up to `value`, then `baseline_value`, `difference` (model minus
        baseline), `ci_low` and `ci_high` (of the difference, unadjusted), `p_value`,
        `p_adjusted` and `verdict`, as in `gaps`.

    Examples
    --------
    >>> found = binm.compare(
    ...     binm.demo_data(), "boosted", "y", baseline="linear", metrics=["roc_auc"],
    ...     slices=[("region", "channel")],
    ... )
    >>> found.filter(pl.col("verdict") != "better").select("slice", "verdict").rows()
    [('region=west, channel=partner', 'worse')]
    """
    single_column("baseline", baseline)
    rule = DecisionRule(confidence, adjust, min_difference=0.0)
    columns = Columns(
        score, label, slices, depth, threshold, weight, pos_label, cluster_by, baseline=baseline
    )
    settings = Settings(metrics, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "compare", frame, columns.multiclass(classes), settings, ["paired"], memory_limit, client
    )
    questions = [
        q for m in study.models for q in study.comparisons(m, study.baseline_of(m), confidence)
    ]
    table = study.table(study.with_verdicts(questions, rule)).drop(WORKING_COLUMNS, strict=False)
    return warn_if_untested(table, min_per_class)
