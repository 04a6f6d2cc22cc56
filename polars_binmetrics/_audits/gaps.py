"""`gaps` tests each slice against the rest, or against a reference."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import polars as pl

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
from polars_binmetrics._study.questions import Gaps
from polars_binmetrics._study.references import Reference, check_reference, named_reference
from polars_binmetrics._study.slicings import keys_in
from polars_binmetrics._study.verdicts import WORKING_COLUMNS, DecisionRule, warn_if_untested


def gaps(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    slices: IntoSlices,
    reference: Reference = None,
    min_difference: float | None = None,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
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
    Test whether each slice's metrics differ from the rest's, or from a reference slice's.

    The rest is all other rows; for a ranking metric, the other slices' row-weighted mean.
    Arguments that are not listed here are those of `evaluate`.

    The tests are of two samples: Fisher's exact test for a proportion, and a t or z test for most
    others, with DeLong's variance for the AUC.

    Parameters
    ----------
    reference
        Slice values to compare with, such as `{"race": "Caucasian"}`. The reference gets no row
        of its own. In a cross, the other columns are held equal; a slicing without any of these
        columns is compared with the rest.
    min_difference
        The smallest gap that earns a verdict: by default 0.02 for `roc_auc`, and otherwise 0.
    confidence
        The level of the intervals. A finding needs `p_adjusted < 1 - confidence`.
    adjust
        `"holm"`, `"bh"` or None: the correction over one model's and metric's tested slices.

    Returns
    -------
    DataFrame
        `evaluate`'s columns up to `value`, without overall rows, then `reference_value`,
        `difference`, `ratio`, `ci_low` and `ci_high` (of the difference, unadjusted), `p_value`,
        `p_adjusted` and `verdict`: `better`, `worse`, `different`, `inconclusive`, `too small` or
        `not tested`.

    Examples
    --------
    >>> found = binm.gaps(binm.demo_data(), "boosted", "y", slices=["region"], metrics=["roc_auc"])
    >>> found.filter(verdict="worse")["slice"].to_list()
    ['region=west']
    """
    rule = DecisionRule(confidence, adjust, min_difference)
    columns = Columns(score, label, slices, depth, threshold, weight, pos_label, cluster_by)
    settings = Settings(metrics, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "gaps", frame, columns.multiclass(classes), settings, ["gap"], memory_limit, client
    ).sliced()
    check_reference(reference, keys_in(study.slicings))
    against = partial(named_reference, reference=reference or {})
    answers = study.with_verdicts(
        [Gaps(m, confidence, against) for m in study.all_measures()], rule
    )
    table = study.table(answers).filter(~pl.col("is_reference")).drop(WORKING_COLUMNS)
    return warn_if_untested(table, min_per_class)
