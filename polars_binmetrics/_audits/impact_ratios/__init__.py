"""`impact_ratios` compares how often groups get the favourable outcome."""

from __future__ import annotations

from typing import Any, Literal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._audits.impact_ratios.ratios import impact_table, warn_of_small_references
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    NO_LABEL,
    Columns,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.references import Reference, check_reference
from polars_binmetrics._study.slicings import keys_in
from polars_binmetrics._study.verdicts import DecisionRule, warn_if_untested


def impact_ratios(
    frame: Any,
    score: IntoScores,
    *,
    slices: IntoSlices,
    threshold: IntoThresholds = None,
    favorable: Literal["high", "low"] = "high",
    reference: Reference = None,
    min_share: float = 0.0,
    min_ratio: float = 0.8,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
    memory_limit: int | str | None = None,
    client: Any = None,
    depth: int = 1,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Compare each slice's rate of the favourable outcome with the most favoured slice's.

    It needs no label, and counts every scored row. Arguments that are not listed here are those
    of `gaps`.

    These are adverse impact ratios, judged by the four-fifths rule and Fisher's exact test.

    Parameters
    ----------
    favorable
        `"high"` if `score >= threshold` is the favourable outcome, `"low"` if
        `score < threshold` is.
    reference
        Slice values to compare with, as in `gaps`. A slicing without any of these columns takes
        its most favoured slice that is neither null nor too small; the test allows for that choice.
    min_share
        A slice with a smaller share of the rows is not picked as the reference.
    min_ratio
        The lowest acceptable ratio: 0.8 is the four-fifths rule.

    Returns
    -------
    DataFrame
        `slice_by`, `slice`, `keys`, `model`, `n`, `n_missing`, `too_small`, `value` (the
        favourable rate), `reference_value`, `ratio`, `ci_low` and `ci_high` (of the ratio),
        `p_value`, `p_adjusted` and `verdict`: `reference`, `adverse` (significantly lower, and
        under `min_ratio`), `within` (the whole interval is at least `min_ratio`), `inconclusive`
        or `too small`.

    Examples
    --------
    >>> found = binm.impact_ratios(
    ...     binm.demo_data(), "linear", slices=["channel"], threshold=0.15, favorable="low"
    ... )
    >>> found["verdict"].to_list()
    ['reference', 'adverse', 'within']
    """
    rule = DecisionRule(confidence, adjust, None)
    _options.choice("favorable", favorable, ("high", "low"))
    _options.number("min_share", min_share, 0, 1)
    _options.number("min_ratio", min_ratio, 0, 1, "(]")
    columns = Columns(score, NO_LABEL, slices, depth, threshold, weight, None, cluster_by)
    settings = Settings("selection_rate", weight_kind, min_per_class, resamples, seed, progress)
    whole = open_study("impact_ratios", frame, columns, settings, ["gap"], memory_limit, client)
    study = whole.sliced()
    check_reference(reference, keys_in(study.slicings))
    measures = study.all_measures()
    table = impact_table(study, measures, rule, favorable, reference, min_share, min_ratio)
    warn_of_small_references(table, reference)
    return warn_if_untested(table, min_per_class)
