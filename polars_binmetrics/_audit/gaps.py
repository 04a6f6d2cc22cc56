"""`gaps`: each slice against the rest, or against a reference."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._audit.adjust import Adjustment
from polars_binmetrics._audit.contrast import Contrasts
from polars_binmetrics._audit.others import Reference, check_reference
from polars_binmetrics._audit.progress import progress_bar
from polars_binmetrics._audit.slices import MAX_SLICES_TESTED, IntoSlices
from polars_binmetrics._audit.source import IntoScores
from polars_binmetrics._audit.study import (
    Arguments,
    IntoMetrics,
    IntoThresholds,
    Study,
    prepare,
)
from polars_binmetrics._audit.table import Block, long_table, slice_columns
from polars_binmetrics._audit.verdicts import Judge
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._rows.weights import WeightKind

GAP_COLUMNS = (
    *("n", "n_positive", "n_missing", "too_small", "value", "reference_value", "difference"),
    *("ratio", "ci_low", "ci_high", "p_value", "p_adjusted", "verdict"),
)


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
    metrics: IntoMetrics = None,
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
    Test whether each slice's metrics differ from the rest's, or from a reference slice's.

    The rest is all other rows; for a ranking metric, the other slices' row-weighted mean.
    Arguments that are not listed here are those of `evaluate`.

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
    arguments = Arguments.among(locals())
    judge = Judge(confidence, adjust, min_difference)
    study = prepare(frame, arguments, inference=True)
    check_reference(reference, study.keys)
    contrasts = Contrasts(ready_to_contrast(study), confidence, reference)
    with progress_bar(progress, len(study.slicings), "gaps") as advance:
        found = [contrasts.of(slicing, advance) for slicing in study.slicings]
    blocks = []
    for index, measure in enumerate(contrasts.measures):
        tested = pl.concat(frames[index] for _, frames in found)
        compared = ~tested["is_reference"]
        judged = judge.judged(tested.filter(compared), measure.request.entry)
        blocks.append(Block(measure.model.name, measure.request.name, judged.select(GAP_COLUMNS)))
    return long_table(
        slice_columns(study, [totals for totals, _ in found]).filter(compared), blocks
    )


def ready_to_contrast(study: Study) -> Study:
    if not study.slicings:
        raise InvalidInput("there is nothing to slice by; name at least one column")
    study.refuse_more_slices_than(MAX_SLICES_TESTED)
    return study.in_memory()
