"""`drift`: which input changed since a reference."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._audits.drift.stability import drift_table
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import NO_LABEL, NO_SCORE, Columns, IntoSlices, Settings
from polars_binmetrics._study.periods import Every
from polars_binmetrics._study.verdicts import DecisionRule, NothingTested, warn_if_untested
from polars_binmetrics._study.window import Timing


def drift(
    frame: Any,
    *,
    features: IntoSlices,
    reference: Any,
    time: str | pl.Expr | None = None,
    every: Every | None = None,
    slices: IntoSlices = (),
    min_difference: float | None = None,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
    memory_limit: int | str | None = None,
    client: Any = None,
    depth: int = 1,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    min_per_class: int = 10,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Test whether each input is still distributed as in a reference. It needs no score or label.

    The value is the population stability index, and the test is the chi-squared of homogeneity.
    Arguments that are not listed here are those of `monitor`.

    Parameters
    ----------
    features
        Columns, or a selector. Numbers and times are cut at the reference's deciles. Text,
        categories and Booleans have a bin for each value, or share bins if they have many. Null and
        unseen values have bins of their own.
    min_difference
        The least index that is a finding, if above 0.1.
    adjust
        The correction over all features, periods and slices together.
    cluster_by
        All rows of a cluster are taken to be alike, which is the cautious choice.
    seed
        Nothing is drawn, so it has no effect.

    Returns
    -------
    DataFrame
        One row per slice, feature and period: `slice_by`, `slice`, `keys` (if there are slices),
        `feature`, `period` (with `time`), `n`, `value`, `missing` and `reference_missing` (the
        shares of null), `unseen` (the share of values that the reference lacks, or that lie outside
        its range), `p_adjusted` and `verdict`: `different`, `inconclusive`, `too small` or
        `reference`.

    Examples
    --------
    >>> loans = binm.demo_data(20_000)
    >>> in_cents = loans.tail(5000).with_columns(pl.col("amount") * 100)
    >>> found = binm.drift(in_cents, features=["amount", "region"], reference=loans.head(15_000))
    >>> found.select("feature", "verdict").rows()
    [('amount', 'different'), ('region', 'inconclusive')]
    """
    rule, timing = DecisionRule(confidence, adjust, min_difference), Timing(reference, time, every)
    columns = Columns(
        *(NO_SCORE, NO_LABEL, slices, depth, None, weight, None, cluster_by),
        searched=features,
        carried=timing.carried,
        every=every,
        reference=timing.frame,
    )
    settings = Settings("selection_rate", weight_kind, min_per_class, 2, seed, progress)
    study = open_study("drift", frame, columns, settings, ["gap"], memory_limit, client)
    table = drift_table(study, timing.window(study.engine), study.inputs.features, rule)
    if cluster_by is not None and table["p_adjusted"].is_null().all():
        NothingTested(
            f"no input could be tested: both sides need {min_per_class:,} clusters of cluster_by",
            "choose longer periods, or lower min_per_class",
        ).warn()
        return table
    return warn_if_untested(table, min_per_class)
