"""`monitor`: each period against a reference window of time."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._audits.monitor.comparison import (
    catalogued,
    default_metrics,
    monitored,
    monitored_measures,
)
from polars_binmetrics._audits.monitor.reference import Window
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    NO_LABEL,
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
    listed_metrics,
)
from polars_binmetrics._study.periods import TIME, Every, Moment, Periods
from polars_binmetrics._study.verdicts import DecisionRule


def monitor(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr | None = None,
    *,
    time: str | pl.Expr,
    every: Every,
    reference: tuple[Moment, Moment],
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
    Test whether each period is still like a reference, overall and on each slice.

    Arguments that are not listed here are those of `gaps`.

    Parameters
    ----------
    label
        Without one, only `psi` and `selection_rate` can be computed. Those two use every scored
        row, labelled or not.
    time
        A Date, Datetime or integer column. Rows where it is null are left out, with a warning.
    every
        The length of a period: a Polars duration such as `"1w"`, or a number for integers.
    reference
        `(start, end)`, without its end. Bounds that have no time zone are in the column's.
    adjust
        The correction over one model's and metric's periods and slices together.
    metrics
        Also `"psi"`, the population stability index of the score over the reference's deciles;
        it is a finding from 0.1 up. By default `roc_auc`, `psi` and, for probabilities,
        `observed_expected_ratio`.

    Returns
    -------
    DataFrame
        One row per slice, model, metric and period, empty periods too: `evaluate`'s columns up to
        `too_small`, then `period` (its start), `value`, `reference_value`, `difference`,
        `ci_low`, `ci_high`, `p_value`, `p_adjusted` and `verdict`, which is as in `gaps`, or
        `reference`. With `slices`, overall rows have `mix_effect`: the part of `difference` that
        goes away when the period is reweighted to the reference's mix of slices.

    Examples
    --------
    >>> found = binm.monitor(
    ...     binm.demo_data(), "boosted", time="date", every="1q",
    ...     reference=("2025-01-01", "2025-07-01"),
    ... )
    >>> found["verdict"].to_list()
    ['reference', 'reference', 'inconclusive', 'inconclusive']
    """
    rule, has_label = DecisionRule(confidence, adjust, min_difference), label is not None
    wanted = listed_metrics(metrics) or default_metrics(has_label=has_label)
    known = catalogued(wanted, has_label=has_label)
    given = NO_LABEL if label is None else label
    positive, carried = pos_label if has_label else None, {TIME: single_column("time", time)}
    columns = Columns(
        *(score, given, slices, depth, threshold, weight, positive, cluster_by),
        carried=carried,
        every=every,
    )
    named = known if known and metrics is not None else None
    settings = Settings(named, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "monitor", frame, columns, settings, ["gap"], memory_limit, client, defaults=known
    )
    window = Window.of(Periods.of(study.engine, every), reference)
    measures = monitored_measures(study, window, wanted, are_defaults=metrics is None)
    found = monitored(study, window, measures, rule)
    return found if has_label else found.with_columns(pl.when(False).then("n_positive"))
