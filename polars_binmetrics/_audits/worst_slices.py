"""`worst_slices` finds slices that are worse than the rest, each for a reason of its own."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.multiplicity import Adjustment
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.covering import distinct_findings, strongest_first
from polars_binmetrics._study.questions import Gaps
from polars_binmetrics._study.verdicts import (
    WORKING_COLUMNS,
    DecisionRule,
    NothingTested,
    refuse_untested,
)


def worst_slices(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    features: IntoSlices,
    metric: MetricLike = "roc_auc",
    depth: int = 2,
    top: int = 10,
    min_difference: float | None = None,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
    slices: IntoSlices = None,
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
    Search features and their crosses for slices that are significantly worse than the rest.

    P-values are adjusted for every slice searched. A slice is redundant, and is dropped, if it
    is not worse without the rows of the findings above it (sequential covering), so one fault is
    listed once; a slice inside a finding is kept if it is worse than the rest of its parents.
    Arguments that are not listed here are those of `gaps`.

    Parameters
    ----------
    features
        Columns, expressions or a selector. Numbers and times with over 20 values are cut at
        their quartiles; a value that fills a quartile gets a bin of its own.
    metric
        Any but `ece` and `ks`. For a metric with no better direction, any difference is a finding.
    depth
        Cross up to this many features at a time.
    top
        The most findings per model and metric.
    metrics
        Search each of these in place of `metric`.
    slices
        Further columns to search as they are, uncut.

    Returns
    -------
    DataFrame
        The columns of `gaps`, strongest evidence first; empty if no slice qualifies.

    Examples
    --------
    >>> features = ["region", "channel", "age_band", "amount"]
    >>> binm.worst_slices(binm.demo_data(), "boosted", "y", features=features)["slice"].to_list()
    ['region=west, channel=partner']
    """
    rule = DecisionRule(confidence, adjust, min_difference)
    _options.whole_number("top", top, 1)
    searched = () if features is None else features
    columns = Columns(
        score, label, slices, depth, threshold, weight, pos_label, cluster_by, features=searched
    )
    wanted = metric if metrics is None else metrics
    settings = Settings(wanted, weight_kind, min_per_class, resamples, seed, progress)
    refuse_untested(settings.named or ())
    whole = open_study("worst_slices", frame, columns, settings, ["gap"], memory_limit, client)
    study, measures = whole.sliced(), whole.all_measures()
    answers = study.with_verdicts([Gaps(measure, confidence) for measure in measures], rule)
    for measure, answer in zip(measures, answers, strict=True):
        if answer["p_value"].is_null().all():
            subject = f"no slice's {measure.request.name} of {measure.model!r}"
            NothingTested.of(subject, answer, min_per_class).warn()
    found = [
        study.table([answer])[distinct_findings(study, measure, answer, rule, top)]
        for measure, answer in zip(measures, answers, strict=True)
    ]
    return strongest_first(pl.concat(found)).drop(WORKING_COLUMNS)
