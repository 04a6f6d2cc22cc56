"""`leaderboard`: which of many models is best."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl

from polars_binmetrics._audits.leaderboard.cross_validation import FOLD, ROW_ID
from polars_binmetrics._audits.leaderboard.long_tables import MODEL, widened
from polars_binmetrics._audits.leaderboard.standings import standings
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import InvalidInput, NotInPartitions
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._metrics.request import MetricLike, requests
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
from polars_binmetrics._study.verdicts import refuse_untested, warn_if_untested


def leaderboard(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    model: str | pl.Expr | None = None,
    row_id: str | pl.Expr | None = None,
    fold: str | pl.Expr | None = None,
    metric: MetricLike = "roc_auc",
    confidence: float = 0.95,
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
    Rank models, overall and in each slice, and test each against the leader.

    Models are paired on the rows that all of them scored. P-values are adjusted for every pair of
    models, and the slices. Arguments that are not listed here are those of `compare`.

    Parameters
    ----------
    score
        Several columns, or one with `model` and `row_id`.
    model, row_id
        The columns of a long table that name each row's model and case. Every other column that
        is used must agree between the models of a case.
    fold
        The cross-validation fold in which each row was scored. `value` is then the mean over
        folds, and the tests use the spread between them, with Nadeau and Bengio's correction.
        For repeated cross-validation, number the folds across all rounds and pass `row_id`, also
        for a wide table: the ids give the ratio of test to training rows.
    metric
        Any that has a better direction, but not `ece` or `ks`.
    metrics
        Rank by each of these in place of `metric`.

    Returns
    -------
    DataFrame
        Per slice, best first: `evaluate`'s columns up to `too_small`, then `rank`, `value`,
        `difference` (from the leader), `ci_low` and `ci_high` (of the difference, unadjusted),
        `p_adjusted` and `verdict`: `best` (ahead of every other), `contender` (the leader
        otherwise, and any not shown to be behind it), `worse` or `too small`.

    Examples
    --------
    >>> found = binm.leaderboard(binm.demo_data(), ["linear", "forest", "boosted"], "y")
    >>> found.select("model", "verdict").rows()
    [('boosted', 'best'), ('forest', 'worse'), ('linear', 'worse')]
    """
    level, is_long = ConfidenceLevel.of(confidence), model is not None
    wanted = metric if metrics is None else metrics
    settings = Settings(wanted, weight_kind, min_per_class, resamples, seed, progress)
    _check_metrics(settings.named or [])
    if is_long and row_id is None:
        raise InvalidInput("a long table needs both model and row_id, to pair the models' rows")
    if row_id is not None and not is_long and fold is None:
        raise InvalidInput(
            "row_id has no use alone",
            "a long table needs both model and row_id, and repeated cross-validation needs fold",
        )
    if row_id is not None and (memory_limit is not None or client is not None):
        raise NotInPartitions(
            "matching rows by row_id cannot run in pieces",
            "leave out memory_limit and client" + ", or store a column for each model" * is_long,
        )
    given = {MODEL: model, ROW_ID: row_id, FOLD: fold}
    carried = {role: single_column(role, c) for role, c in given.items() if c is not None}
    cut = None if is_long and isinstance(threshold, Mapping) else threshold
    columns = Columns(
        score, label, slices, depth, cut, weight, pos_label, cluster_by, carried=carried
    )
    purpose: Purpose = "paired" if fold is None else "value"
    reshape = partial(widened, threshold=threshold) if is_long else None
    study = open_study(
        "leaderboard", frame, columns, settings, [purpose], memory_limit, client, reshape=reshape
    )
    return warn_if_untested(standings(study, settings.named or [], level), min_per_class)


def _check_metrics(metrics: list[MetricLike]) -> None:
    refuse_untested(metrics)
    for request in requests(metrics):
        if request.entry.direction == "none":
            raise InvalidInput(
                f"{request.entry.name} has no better direction, so it cannot rank models",
                "use another metric, such as roc_auc or log_loss",
            )
