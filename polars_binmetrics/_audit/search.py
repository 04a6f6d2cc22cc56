"""`worst_slices`: the slices that are worse than the rest, each for a reason of its own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._audit.adjust import Adjustment
from polars_binmetrics._audit.contrast import Contrasts
from polars_binmetrics._audit.evaluation import Measure
from polars_binmetrics._audit.features import sliceable
from polars_binmetrics._audit.gaps import GAP_COLUMNS, ready_to_contrast
from polars_binmetrics._audit.progress import Advance, progress_bar
from polars_binmetrics._audit.slices import IntoSlices, Slicing, slice_items
from polars_binmetrics._audit.source import IntoScores, as_lazy, score_columns
from polars_binmetrics._audit.study import (
    Arguments,
    IntoMetrics,
    IntoThresholds,
    Study,
    prepare,
)
from polars_binmetrics._audit.table import Block, named_rows, slice_columns
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._audit.verdicts import Judge
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.entry import Untested
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._rows.weights import WeightKind, weight_expression

_FINDINGS = ("worse", "different")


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
    metrics: IntoMetrics = None,
    slices: IntoSlices = None,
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
    Search features and their crosses for slices that are significantly worse than the rest.

    P-values are adjusted for every slice searched. A slice is dropped if it is no longer worse
    once the rows of the findings above it are set aside, so one fault is listed once. Arguments
    that are not listed here are those of `gaps`.

    Parameters
    ----------
    features
        Columns, expressions or a selector. Numbers and times with over 20 values are cut at
        their quartiles.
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
    arguments = Arguments.among(locals())
    judge = Judge(confidence, adjust, min_difference)
    _options.whole_number("top", top, 1)
    lazy = as_lazy(frame)
    cut = sliceable(lazy, features, _inputs(lazy, arguments), weight_expression(weight))
    searched = [*cut, *slice_items(slices)]
    arguments = replace(arguments, metrics=metric if metrics is None else metrics, slices=searched)
    study = prepare(lazy, arguments, inference=True)
    for wanted in study.models[0].requests:
        if isinstance(wanted.entry.inference, Untested):
            raise InvalidInput(
                f"{wanted.entry.name} is biased upward in small slices, so it cannot be "
                "tested; search on another metric, such as roc_auc or log_loss"
            )
    contrasts = Contrasts(ready_to_contrast(study), confidence)
    # Setting findings aside takes about one more pass.
    with progress_bar(progress, 2 * len(study.slicings), "worst_slices") as advance:
        found = [contrasts.of(slicing, advance) for slicing in study.slicings]
        totals = [part for part, _ in found]
        described = slice_columns(study, totals)
        results = []
        for index, measure in enumerate(contrasts.measures):
            tested = pl.concat(
                frames[index].with_row_index("position").with_columns(slicing=number)
                for number, (_, frames) in enumerate(found)
            )
            judged = judge.judged(tested, measure.request.entry)
            rows = named_rows(described, Block(measure.model.name, measure.request.name, judged))
            results.append(_distinct(contrasts.study, measure, totals, rows, judge, top, advance))
    columns = [*described.columns, "model", "metric", *GAP_COLUMNS]
    return _strongest_first(pl.concat(results)).select(columns)


def _inputs(frame: pl.LazyFrame, arguments: Arguments) -> list[str]:
    """The columns that a selector of features must leave alone."""
    inputs = [single_column("label", arguments.label), weight_expression(arguments.weight)]
    inputs += score_columns(arguments.score, frame.collect_schema())
    return [name for expr in inputs if expr is not None for name in expr.meta.root_names()]


def _strongest_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("p_value", -pl.col("z").abs(), maintain_order=True)


def _distinct(
    study: Study,
    measure: Measure,
    totals: Sequence[Totals],
    rows: pl.DataFrame,
    judge: Judge,
    top: int,
    advance: Advance,
) -> pl.DataFrame:
    """The findings that are still findings without the rows of those before them."""
    candidates = _strongest_first(rows.filter(pl.col("verdict").is_in(_FINDINGS)))
    # A retest pays the same price for the search as the first test did.
    prices = (candidates["p_adjusted"] / candidates["p_value"]).fill_nan(None)
    prices = prices.fill_null(rows["p_value"].count() if judge.adjust else 1)
    alone = replace(study, models=[replace(measure.model, requests=[measure.request])])
    remaining = _Remaining(alone, judge.confidence, advance)
    accepted: list[int] = []
    for index, (number, position) in enumerate(candidates.select("slicing", "position").rows()):
        part = totals[number]
        key = part.slices.slice(position, 1)
        if accepted:
            p_adjusted = pl.col("p_value") * prices[index]
            verdict = judge.verdict(measure.request.entry, p_adjusted)
            if remaining.retest(part.slicing, key).filter(verdict.is_in(_FINDINGS)).is_empty():
                continue
        accepted.append(index)
        if len(accepted) == top:
            break
        remaining.set_aside(key)
    return candidates[accepted]


class _Remaining:
    """The rows outside the findings so far. A slicing is retested only when it is asked for."""

    def __init__(self, study: Study, confidence: float, advance: Advance) -> None:
        self._contrasts = Contrasts(study, confidence)
        self._confidence = confidence
        self._advance = advance
        self._tested: dict[Slicing, pl.DataFrame] = {}

    def set_aside(self, key: pl.DataFrame) -> None:
        study = self._contrasts.study
        rest = study.frame.join(
            key.lazy(), on=key.columns, how="anti", nulls_equal=True, maintain_order="left"
        )
        self._contrasts = Contrasts(replace(study, frame=rest).in_memory(), self._confidence)
        self._tested.clear()

    def retest(self, slicing: Slicing, key: pl.DataFrame) -> pl.DataFrame:
        """The slice's row, or none if it has no rows left."""
        if slicing not in self._tested:
            totals, (tested,) = self._contrasts.of(slicing, self._advance)
            self._tested[slicing] = totals.slices.hstack(tested)
        return self._tested[slicing].join(key, on=key.columns, how="semi", nulls_equal=True)
