"""From an audit's arguments to a checked frame, its models and their metrics."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._audit import source
from polars_binmetrics._audit.slices import (
    IntoSlices,
    Key,
    Slicing,
    keys_in,
    refuse_too_many,
    slicings_of,
)
from polars_binmetrics._audit.source import Collect, IntoScores
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.request import MetricLike, Request, requests
from polars_binmetrics._reductions.counts import counted
from polars_binmetrics._rows.binary import Rows, refuse_label_as_score
from polars_binmetrics._rows.columns import Column, repeatable, single_column
from polars_binmetrics._rows.thresholds import Threshold, threshold_number
from polars_binmetrics._rows.weights import WeightKind, is_sampling, weight_expression
from polars_binmetrics._source import Uses, names_in, open_source

IntoMetrics = MetricLike | Iterable[MetricLike] | None
IntoThresholds = float | str | pl.Expr | Mapping[str, float] | None

_RANKING_DEFAULTS = ("roc_auc", "average_precision")
_THRESHOLD_DEFAULTS = ("precision", "recall", "fpr", "mcc")
_PROBABILITY_DEFAULTS = ("log_loss", "brier")


@dataclass(frozen=True, eq=False, kw_only=True)
class Arguments:
    """What all audits take, as the caller gave it."""

    score: IntoScores
    label: str | pl.Expr
    metrics: IntoMetrics
    slices: IntoSlices
    depth: int
    threshold: IntoThresholds
    weight: str | pl.Expr | float | None
    weight_kind: WeightKind | None
    pos_label: object
    min_per_class: int
    resamples: int
    seed: int
    progress: bool | None
    baseline: str | pl.Expr | None = None

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Arguments:
        """Pick these out of an audit's parameters."""
        return cls(**{f.name: given[f.name] for f in fields(cls) if f.name in given})

    @property
    def names(self) -> list[str]:
        given = (self.score, self.baseline, self.label, self.weight, self.threshold, self.slices)
        return names_in(*given)

    def check(self, *, inference: bool) -> None:
        _options.whole_number("min_per_class", self.min_per_class, 0)
        _options.whole_number("resamples", self.resamples, 2)
        _options.whole_number("seed", self.seed, 0)
        if self.progress is not None:
            _options.flag("progress", self.progress)
        is_sampling(self.weight if inference else None, self.weight_kind)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    rows: Rows
    requests: Sequence[Request]


@dataclass(frozen=True, eq=False)
class Study:
    """An audit that is ready to run."""

    arguments: Arguments
    frame: pl.LazyFrame
    """Just the columns needed, under private names."""
    projection: Projection
    height: int
    models: Sequence[Model]
    """With a baseline, it comes last."""
    slicings: Sequence[Slicing]
    """Without the overall one."""

    @property
    def keys(self) -> list[Key]:
        return keys_in(self.slicings)

    @property
    def sampling(self) -> bool:
        return self.arguments.weight is not None and self.arguments.weight_kind == "sampling"

    @property
    def frequency(self) -> bool:
        return self.arguments.weight is not None and self.arguments.weight_kind == "frequency"

    def in_memory(self) -> Study:
        """The same study, read once, for work that passes over the rows many times."""
        return replace(self, frame=self.frame.collect().lazy())

    def refuse_more_slices_than(self, limit: int, collect: Collect = pl.LazyFrame.collect) -> None:
        refuse_too_many(self.frame, self.height, self.slicings, limit, collect)


def counts_as_row(weight: pl.Expr) -> pl.Expr:
    """A row of weight 0 is no row: it is in no count, and makes no slice."""
    return weight.cast(pl.Float64, strict=False).ne_missing(0.0)


class Projection:
    """The source's columns that an audit needs, each under a private name.

    An expression is evaluated on the whole frame, so a threshold such as a median is the same
    in every slice.
    """

    def __init__(self, uses: Uses) -> None:
        self.uses = uses
        self.exprs: dict[str, pl.Expr] = {}

    def add(self, private: str, expr: pl.Expr) -> pl.Expr:
        """The new column, still under the user's name for the sake of error messages."""
        self.exprs[private] = repeatable(expr)
        return pl.col(private).alias(expr.meta.output_name())

    def __call__(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        projected = frame.select(expr.alias(name) for name, expr in self.exprs.items())
        if "weight" not in self.exprs:
            return projected
        return projected.filter(counts_as_row(pl.col("weight")))


def prepare(
    frame: Any, arguments: Arguments, *, inference: bool, collect: Collect = pl.LazyFrame.collect
) -> Study:
    arguments.check(inference=inference)
    opened = open_source(frame, arguments.names)
    schema = opened.schema
    if not schema:
        source.require_rows(0)
    slicings = slicings_of(arguments.slices, arguments.depth, schema)
    label = single_column("label", arguments.label)
    weight = weight_expression(arguments.weight)
    wanted = listed_metrics(arguments.metrics)
    cut_columns = _threshold_columns(wanted, arguments.threshold)
    given = [label] if weight is None else [label, weight]
    others = [*given, *(key.source for key in keys_in(slicings)), *cut_columns.values()]
    # A threshold or an aliased slice may well be computed from a score, which is still a model.
    skip = [name for expr in given for name in expr.meta.root_names()]
    skip += [key.name for key in keys_in(slicings)]
    skip += [cut.meta.output_name() for cut in cut_columns.values() if cut.meta.is_column()]
    scores = _scores(arguments, schema, skip)
    source.require_columns(schema, [*scores, *others, *_mapped_scores(arguments.threshold, scores)])

    _refuse_unused_mapping(arguments.threshold, scores)

    uses = Uses(
        numbers=[*scores, *given[1:], *cut_columns.values()],
        label=label,
        pos_label=arguments.pos_label,
        slices=[key.source for key in keys_in(slicings)],
    )
    lazy = opened.read(uses)
    projection = Projection(uses)
    score_exprs = [projection.add(f"score {i}", score) for i, score in enumerate(scores)]
    inputs = [projection.add("label", label)]
    inputs += [] if weight is None else [projection.add("weight", weight)]
    cuts = {key: Threshold(projection.add(f"cut {key}", e)) for key, e in cut_columns.items()}
    for key in keys_in(slicings):
        projection.add(key.column, key.values(lazy.collect_schema()))
    projected = projection(lazy)
    dtypes = projected.collect_schema()
    for score in scores:
        refuse_label_as_score(Column(score, pl.Null()), Column(label, pl.Null()))

    def typed(expr: pl.Expr) -> Column:
        return Column(expr, dtypes[expr.meta.root_names()[0]])

    columns = list(map(typed, score_exprs))
    truth, *weights = map(typed, inputs)
    height, are_probabilities = _survey(projected, columns, collect, ranges=wanted is None)
    source.require_rows(height)
    source.check_labels(projected, truth, arguments.pos_label, collect)
    models = []
    for column, is_probability in zip(columns, are_probabilities, strict=True):
        threshold = _threshold_for(column.name, arguments.threshold)
        found = requests(wanted or default_metrics(threshold, is_probability), threshold)
        rows = Rows.of(column, truth, weights[0] if weights else None, arguments.pos_label)
        models.append(Model(column.name, rows, [_reading(cuts, item) for item in found]))
    return Study(arguments, projected, projection, height, models, slicings)


def listed_metrics(metrics: IntoMetrics) -> list[MetricLike] | None:
    if metrics is None:
        return None
    listed = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else metrics
    if not (wanted := list(listed)):
        raise InvalidInput("metrics is empty; name some, or pass None for the usual ones")
    return wanted


def _scores(arguments: Arguments, schema: pl.Schema, skip: Sequence[str]) -> list[pl.Expr]:
    scores = source.score_columns(arguments.score, schema, skip)
    if arguments.baseline is None:
        return scores
    baseline = single_column("baseline", arguments.baseline)
    others = [score for score in scores if not score.meta.eq(baseline)]
    # A list or selector may well include the baseline; alone, it is compared with itself.
    return [*(others or scores), baseline]


def _mapped_scores(threshold: IntoThresholds, scores: Sequence[pl.Expr]) -> list[str]:
    """Names in a threshold mapping that are no model's, and so must at least be columns."""
    names = {score.meta.output_name() for score in scores}
    return [n for n in threshold if n not in names] if isinstance(threshold, Mapping) else []


def _refuse_unused_mapping(threshold: IntoThresholds, scores: Sequence[pl.Expr]) -> None:
    names = [score.meta.output_name() for score in scores]
    if isinstance(threshold, Mapping) and not any(name in threshold for name in names):
        raise InvalidInput(f"threshold {dict(threshold)!r} names none of the scores {names}")


def _threshold_for(model: str, threshold: IntoThresholds) -> object:
    if not isinstance(threshold, Mapping):
        return threshold
    return None if threshold.get(model) is None else threshold_number(threshold[model])


def _threshold_columns(
    wanted: Sequence[MetricLike] | None, threshold: IntoThresholds
) -> dict[str, pl.Expr]:
    shared = None if isinstance(threshold, Mapping) else threshold
    cuts = [Threshold.of(shared), *(item.threshold for item in requests(wanted or (), shared))]
    return {cut.key: cut.value for cut in cuts if cut and isinstance(cut.value, pl.Expr)}


def _reading(cuts: Mapping[str, Threshold], wanted: Request) -> Request:
    """The request, reading its threshold column from the audit's own frame."""
    if wanted.threshold is None or wanted.threshold.key not in cuts:
        return wanted
    assert wanted.counts_formula is not None
    cut = cuts[wanted.threshold.key]
    return replace(wanted, plan=counted(wanted.counts_formula, cut), threshold=cut)


def _survey(
    frame: pl.LazyFrame, scores: Sequence[Column], collect: Collect, *, ranges: bool
) -> tuple[int, list[bool]]:
    """The number of rows and, if `ranges`, whether each score lies in [0, 1]."""
    numbers = [score.numeric("score").expr for score in scores]
    inside = [
        (((score >= 0) & (score <= 1)).all() if ranges else pl.lit(False)).alias(str(index))
        for index, score in enumerate(numbers)
    ]
    # `pl.len()` fails past 2^32 rows; a UInt8 sum is Int64.
    ones = pl.col("label").is_null().cast(pl.UInt8).clip(lower_bound=1)
    height, *flags = collect(frame.select(ones.sum(), *inside)).row(0)
    return height, flags


def default_metrics(threshold: object, is_probability: bool) -> list[MetricLike]:
    return [
        *_RANKING_DEFAULTS,
        *(_THRESHOLD_DEFAULTS if threshold is not None or is_probability else ()),
        *(_PROBABILITY_DEFAULTS if is_probability else ()),
    ]
