"""`monitor`: each period against a reference."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import polars as pl

from polars_binmetrics._audits.monitor.comparison import Monitoring
from polars_binmetrics._audits.monitor.measures import (
    MISSING_RATE,
    catalogued,
    default_metrics,
    monitored_measures,
)
from polars_binmetrics._audits.monitor.notes import warn_of_missing_scores, warn_of_untested_metrics
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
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
from polars_binmetrics._study.late_labels import Pending, checked_min_labelled
from polars_binmetrics._study.periods import Every, checked_horizon, warn_past_horizon
from polars_binmetrics._study.verdicts import DecisionRule
from polars_binmetrics._study.window import Timing


def monitor(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr | None = None,
    *,
    time: str | pl.Expr | None = None,
    every: Every | None = None,
    reference: Any,
    horizon: int | None = None,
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
    classes: Iterable[object] | None = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Test whether each period is still like a reference, overall and on each slice.

    The tests allow for the ordinary variance between periods. Arguments that are not listed here
    are those of `gaps`.

    Parameters
    ----------
    label
        Without one, only `psi`, `selection_rate` and `missing_rate` can be computed. Those use
        rows whether they are labelled or not.
    time
        A Date, Datetime or integer column. Rows where it is null are left out, with a warning.
    every
        The length of a period: a Polars duration such as `"1w"`, or a number for integers.
    reference
        `(start, end)`, without its end. Bounds that have no time zone are in the column's. Or
        a frame or path with the same columns; `time` and `every` are then optional.
    horizon
        Bound the chance of any false alarm, of any model and metric, over reruns on a table that
        grows to this many periods. It takes the place of `adjust`.
    min_labelled
        A period with a smaller share of labelled rows is `pending`, and not tested on labels. By
        default that is a share clearly below the reference's; 0 tests every period.
    adjust
        The correction over one model's and metric's periods and slices together.
    metrics
        Also `"psi"`, the population stability index of the score over the reference's deciles;
        it is a finding from 0.1 up. And `"missing_rate"`, the share of rows without a score, whose
        rise gets a warning if it is not listed. By default `roc_auc`, `psi` and, for
        probabilities, `observed_expected_ratio`.

    Returns
    -------
    DataFrame
        One row per slice, model, metric and period, empty periods too: `evaluate`'s columns up to
        `too_small`, then `period` (its start), `value`, `reference_value`, `difference`,
        `ci_low`, `ci_high`, `p_value`, `p_adjusted` and `verdict`, which is as in `gaps`, or
        `reference` or `pending`. With `slices`, overall rows have `mix_effect`: the part of
        `difference` that goes away when the period is reweighted to the reference's mix of slices.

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
    timing, horizon = Timing(reference, time, every), checked_horizon(horizon)
    min_labelled = checked_min_labelled(min_labelled)
    wanted = listed_metrics(metrics) or default_metrics(has_label=has_label)
    known = catalogued(wanted, has_label=has_label)
    given, positive = (label, pos_label) if label is not None else (NO_LABEL, None)
    columns = Columns(
        *(score, given, slices, depth, threshold, weight, positive, cluster_by),
        carried=timing.carried,
        every=every,
        reference=timing.frame,
    )
    named = known if known and metrics is not None else None
    settings = Settings(named, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study(
        "monitor",
        frame,
        columns.multiclass(classes),
        settings,
        ["gap"],
        memory_limit,
        client,
        defaults=known,
    )
    window = timing.window(study.engine)
    measures = monitored_measures(study, window, wanted, are_defaults=metrics is None)
    least = min_labelled if any(measure.needs_label for measure in measures) else 0
    pending = Pending.of(study, window.period_key.value, least, window.settled)
    monitoring = Monitoring(study, window, pending, rule, horizon)
    found = monitoring.table(measures)
    for note in pending.notes(window.periods):
        note.warn()
    warn_past_horizon(horizon, len(window.starts))
    warn_of_untested_metrics(found, min_per_class)
    if MISSING_RATE not in wanted:
        warn_of_missing_scores(monitoring)
    return found if has_label else found.with_columns(pl.when(False).then("n_positive"))
