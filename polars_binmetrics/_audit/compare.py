"""`compare`: each model against a baseline, on the same rows."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._audit.adjust import Adjustment
from polars_binmetrics._audit.match import Match
from polars_binmetrics._audit.progress import progress_bar
from polars_binmetrics._audit.slices import MAX_SLICES_TESTED, IntoSlices, Slicing
from polars_binmetrics._audit.source import IntoScores
from polars_binmetrics._audit.study import (
    Arguments,
    IntoMetrics,
    IntoThresholds,
    prepare,
)
from polars_binmetrics._audit.table import Block, long_table, slice_columns
from polars_binmetrics._audit.totals import totals_of
from polars_binmetrics._audit.verdicts import Judge
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._rows.weights import WeightKind

_COLUMNS = (
    *("n", "n_positive", "n_missing", "too_small", "value", "baseline_value", "difference"),
    *("ci_low", "ci_high", "p_value", "p_adjusted", "verdict"),
)


def compare(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    baseline: str | pl.Expr,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
    metrics: IntoMetrics = None,
    slices: IntoSlices = None,
    depth: int = 1,
    threshold: IntoThresholds = None,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    pos_label: object = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Test each model against a baseline, overall and on each slice.

    Both are measured on the rows where both have a score. Arguments that are not listed here
    are those of `evaluate`.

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
    arguments = Arguments.among(locals())
    judge = Judge(confidence, adjust, min_difference=0.0)
    study = prepare(frame, arguments, inference=True)
    study.refuse_more_slices_than(MAX_SLICES_TESTED)
    study = study.in_memory()
    slicings = [Slicing(), *study.slicings]
    *models, base = study.models
    blocks = []
    with progress_bar(progress, len(models) * len(slicings), "compare") as advance:
        for model in models:
            match = Match(study, model, base, confidence)
            totals = list(totals_of(study, slicings, match.jobs))
            for request, tested in match.results(totals, advance):
                judged = judge.judged(tested, request.entry)
                blocks.append(Block(model.name, request.name, judged.select(_COLUMNS)))
    return long_table(slice_columns(study, totals), blocks)
