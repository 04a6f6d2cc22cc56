"""Resolve the source's columns that a call needs, each under a private name.

An expression is evaluated on the whole frame, so a threshold such as a median is the same in every
slice.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import polars as pl

from polars_binmetrics._binning.rules import ByPeriod
from polars_binmetrics._errors import InvalidInput, listed
from polars_binmetrics._metrics.request import MetricLike, Request, request, requests
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._rows.binary import Rows, refuse_label_as_score
from polars_binmetrics._rows.columns import Column, expression_key, repeatable, single_column
from polars_binmetrics._rows.ids import cluster_ids
from polars_binmetrics._rows.multiclass import is_multiclass
from polars_binmetrics._rows.thresholds import Threshold, threshold_number
from polars_binmetrics._rows.weights import weight_expression
from polars_binmetrics._source import Source, Uses, as_lists, calendar_time, column_name, names_in
from polars_binmetrics._study.arguments import Columns
from polars_binmetrics._study.selection import require_columns, require_rows, score_columns
from polars_binmetrics._study.slicings import (
    Key,
    Slicing,
    distinct_slicings,
    keys_in,
    searched_keys,
    slicings_of,
)

IN_REFERENCE = "in reference"
"""This projected column marks the rows of a reference that is a frame of its own."""


def predicted_column(index: int) -> str:
    """Name the column of the position of a multiclass score's most probable class."""
    return f"predicted {index}"


@dataclass(frozen=True, eq=False)
class Model:
    """A binary model, which may be one class against the rest, or else all classes together."""

    name: str
    rows: Rows
    """Those of all classes together are all positive, and score the true class's probability."""
    position: int
    class_name: str | None = None
    classes: Sequence[Model] = ()
    """Only the model of all classes together has any, and `predicted`."""
    predicted: pl.Expr | None = None

    @property
    def is_multiclass(self) -> bool:
        return self.class_name is not None or bool(self.classes)

    @property
    def title(self) -> str:
        return self.name if self.class_name is None else f"{self.name}'s class {self.class_name}"

    @cached_property
    def correct(self) -> Rows:
        """Return the rows of all classes together, with a score of 1 for a right prediction."""
        assert self.predicted is not None
        source = Column((self.predicted == pl.col("label")).alias(self.name), pl.Boolean())
        return replace(self.rows, source=source, mask=self.rows.present)

    def rescored(self, score: pl.Expr) -> Model:
        """Return the model with other scores, in Float64, on the same rows."""
        source = Column(score.alias(self.name), pl.Float64())
        return replace(self, rows=replace(self.rows, source=source, mask=self.rows.present))


@dataclass(frozen=True, eq=False)
class Inputs:
    """The inputs describe a call's columns. They hold no rows, so a worker can be sent them."""

    columns: Columns
    uses: Uses
    sources: Mapping[str, pl.Expr]
    """This maps each private name to the expression that reads it from the source."""
    dtypes: pl.Schema
    score_count: int
    """A baseline is the last score."""
    slicings: Sequence[Slicing]
    """The overall slicing is not among these."""
    protected: Sequence[Slicing]
    searched: Sequence[Key]
    """These features are searched by the residual model."""
    is_baseline_listed: bool
    """This says whether the caller listed the baseline among the scores too."""
    utc_offset: timedelta | None
    """The time column shows the clock of this offset, at which its times were written."""
    weight_factor: float = 1.0
    classes: Sequence[str] = ()
    """With any, the scores are each given one's for each class, then its own for the true class."""

    def project(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        return _projected(frame, self.sources)

    def column(self, private: str) -> Column:
        """Return a projected column under the user's name, for the sake of error messages."""
        name = self.sources[private].meta.output_name()
        return Column(pl.col(private).alias(name), self.dtypes[private])

    @property
    def scores(self) -> list[Column]:
        return [self.column(f"score {index}") for index in range(self.score_count)]

    @property
    def weight(self) -> Column | None:
        if "weight" not in self.sources:
            return None
        given = self.column("weight")
        if self.weight_factor == 1:
            return given
        return Column(given.as_float64 * self.weight_factor, pl.Float64())

    @property
    def features(self) -> list[Key]:
        """Return the searched features, then those that were named but are slices too."""
        named = names_in(self.columns.searched)
        return [*self.searched, *(key for key in keys_in(self.slicings) if key.name in named)]

    def with_columns(self, **dtypes: pl.DataType) -> Inputs:
        """Return the inputs of an engine that `derived` further columns."""
        sources = {**self.sources, **{name: pl.col(name) for name in dtypes}}
        return replace(self, sources=sources, dtypes=pl.Schema(self.dtypes | dtypes))

    def with_tags_searched(self, slicings: Sequence[Slicing]) -> Inputs:
        """Return the inputs of the residual model, which takes `slicings`' tags as features."""
        tags = [key for key in keys_in(slicings) if key.is_tags]
        depth = max([self.columns.depth, *(len(s.keys) for s in slicings if s.tags)])
        rest = (tuple(key for key in slicing.keys if not key.is_tags) for slicing in slicings)
        return replace(
            self,
            columns=replace(self.columns, depth=depth),
            slicings=distinct_slicings(rest),
            searched=[*self.searched, *tags],
        )

    def models(self) -> list[Model]:
        """List the models. Multiclass scores give each class, and then all classes together."""
        label, count = self.column("label"), len(self.classes)
        ids = self.column("cluster").expr if "cluster" in self.sources else None

        def model(position: int, own: Column, **more: Any) -> Model:
            score = self.column(f"score {position}")
            rows = Rows.of(score, own, self.weight, self.columns.pos_label).clustered_by(ids)
            return Model(score.name, rows, position, **more)

        if not count:
            return [model(position, label) for position in range(self.score_count)]
        n_given = self.score_count // (count + 1)
        each = [
            model(index * count + at, Column(label.expr == at, pl.Boolean()), class_name=name)
            for index in range(n_given)
            for at, name in enumerate(self.classes)
        ]
        return each + [
            model(
                len(each) + index,
                Column(label.expr >= 0, pl.Boolean()),
                classes=each[index * count : (index + 1) * count],
                predicted=pl.col(predicted_column(index)),
            )
            for index in range(n_given)
        ]

    def threshold(self, model: str) -> object:
        given = self.columns.threshold
        if not isinstance(given, Mapping):
            return given
        return None if given.get(model) is None else threshold_number(given[model])

    def requests(self, model: str, metrics: Sequence[MetricLike]) -> list[Request]:
        """Return a model's metric requests, reading thresholds and ids from the projected frame."""
        found = []
        for item in requests(metrics, self.threshold(model)):
            if item.threshold and (private := f"cut {item.threshold.key}") in self.sources:
                item = item.at(Threshold(self.column(private).expr))
            if isinstance(item.plan, Nested):
                by = self.column(f"by {expression_key(item.plan.by)}").expr
                item = replace(item, plan=replace(item.plan, by=by))
            found.append(item)
        return found


def resolve(
    source: Source, columns: Columns, unselected: Sequence[str] = ()
) -> tuple[Inputs, pl.LazyFrame]:
    """Expand selectors, refuse missing columns, and return the inputs and the projected rows.

    Selectors of scores and features pass over the columns in `unselected`.
    """
    schema = source.schema
    if not schema:
        require_rows(0)
    label, weight = single_column("label", columns.label), weight_expression(columns.weight)
    given = {"label": label} | ({} if weight is None else {"weight": weight})
    ids = {f"by {expression_key(by)}": by for by in columns.group_ids}
    if (cluster := cluster_ids(columns.cluster_by)) is not None:
        ids["cluster"] = cluster
    skip = [*unselected, *names_in([*given.values(), *ids.values(), *columns.carried.values()])]
    searched_scores = [] if columns.features is None else score_columns(columns.score, schema)
    slicings, protected = slicings_of(columns, schema, [*skip, *names_in(searched_scores)])
    keys, thresholds = keys_in([*slicings, *protected]), _threshold_columns(columns)
    # A threshold or an aliased slice may well be computed from a score, which is still a model.
    skip += [key.name for key in keys]
    skip += [expr.meta.output_name() for expr in thresholds.values() if expr.meta.is_column()]
    named = [key.name for key in searched_keys(columns.searched, schema, schema.names())]
    scores, is_listed = _scores(columns, schema, [*skip, *named])
    searched = searched_keys(columns.searched, schema, [*skip, *names_in(scores)])
    searched = _apart_from_slices(searched, keys_in(slicings))
    keys += searched
    sources = {f"score {index}": score for index, score in enumerate(scores)} | given | thresholds
    names = [score.meta.output_name() for score in scores]
    mapped = columns.threshold if isinstance(columns.threshold, Mapping) else {}
    # A mapping may also name columns that are no model of this call.
    other_columns = [name for name in mapped if name not in names]
    require_columns(
        schema, [*sources.values(), *ids.values(), *(key.source for key in keys), *other_columns]
    )
    if isinstance(columns.threshold, Mapping) and len(other_columns) == len(mapped):
        raise InvalidInput(
            f"threshold names none of the scores [{listed(names)}]; it names [{listed(mapped)}]"
        )
    for score in scores:
        refuse_label_as_score(Column(score, pl.Null()), Column(label, pl.Null()))

    carried = dict(columns.carried)
    times = [carried.pop("time")] if "time" in carried else []
    models = [carried.pop("model")] if "model" in carried else []
    ids |= {private: carried.pop(private) for private in ("row_id", "fold") if private in carried}
    times_cut = [name for name, rule in columns.bins.items() if isinstance(rule, ByPeriod)]
    has_duration = bool(times) and isinstance(columns.every, str | timedelta)
    # The label of several classes is read as names are, and not as two classes.
    classes = [label] * (columns.takes_classes and _has_classes(scores, schema))
    parts = (
        part for score in scores * len(classes) for part in score.meta.undo_aliases().meta.pop()
    )
    fields = [
        part for part in parts if column_name(part) and schema[column_name(part) or ""] == pl.String
    ]
    uses = Uses(
        numbers=[*(expr for private, expr in sources.items() if private != "label"), *fields],
        label=None if classes else label,
        pos_label=columns.pos_label,
        slices=[key.source for key in keys if not key.is_feature],
        names=[*models, *classes],
        ids=list(ids.values()),
        features=[key.source for key in keys if key.is_feature],
        searched=[key.source for key in searched],
        times=times,
        dates=[*(times if has_duration else ()), *times_cut],
        scales=list(columns.bins),
        inputs=list(carried.values()),
    )
    frame = source.read(uses)
    sources |= columns.carried
    if (origin := columns.reversed_from) is not None:
        sources |= {f"score {at}": _reversed(frame, own, origin) for at, own in enumerate(scores)}
    sources |= {private: _without_nan(frame, expr) for private, expr in ids.items()}
    sources |= {key.column: _key_values(frame, key) for key in keys}
    offset = None
    if has_duration:
        sources["time"], offset = calendar_time(source, frame, sources["time"])
    for key in keys:
        if key.name in times_cut:
            sources[key.column], _ = calendar_time(source, frame, key.source)
    projected = _projected(frame, {name: repeatable(expr) for name, expr in sources.items()})
    dtypes = projected.collect_schema()
    inputs = Inputs(
        columns,
        uses,
        sources,
        dtypes,
        len(scores),
        slicings,
        protected,
        searched,
        is_listed,
        offset,
    )
    return inputs, projected


def _has_classes(scores: Sequence[pl.Expr], schema: pl.Schema) -> bool:
    try:
        return is_multiclass(
            pl.LazyFrame(schema=schema).select(scores[0]).collect_schema().dtypes()[0]
        )
    except pl.exceptions.PolarsError:  # Arithmetic on text, which is yet to be read as numbers.
        return False


def _projected(frame: pl.LazyFrame, sources: Mapping[str, pl.Expr]) -> pl.LazyFrame:
    projected = frame.select(expr.alias(name) for name, expr in sources.items())
    if "weight" not in sources:
        return projected
    # A row of weight 0 is no row: it is in no count, and makes no slice.
    return projected.filter(pl.col("weight").cast(pl.Float64, strict=False).ne_missing(0.0))


def _reversed(frame: pl.LazyFrame, score: pl.Expr, origin: int) -> pl.Expr:
    """Return `origin` less the score. From 0, it is exact in any dtype."""
    ((name, dtype),) = frame.select(score).collect_schema().items()
    given = Column(score, dtype).numeric("score")
    if origin:
        return (origin - given.as_float64).alias(name)
    if given.dtype.is_integer():
        return (0 - given.expr.cast(pl.Int128)).alias(name)
    return -given.expr


def _key_values(frame: pl.LazyFrame, key: Key) -> pl.Expr:
    value = key.source
    (dtype,) = frame.select(value).collect_schema().dtypes()
    if key.is_tags:
        return as_lists(value, dtype)
    # -0.0 and 0.0 form one group, which the first that a thread met would name.
    return pl.when(value == 0).then(value.abs()).otherwise(value) if dtype.is_float() else value


def _without_nan(frame: pl.LazyFrame, ids: pl.Expr) -> pl.Expr:
    """Turn NaN into null: it is NumPy's missing id, and all NaNs would make one group."""
    (dtype,) = frame.select(ids).collect_schema().dtypes()
    return ids.fill_nan(None) if dtype.is_float() else ids


def _apart_from_slices(features: Sequence[Key], slices: Sequence[Key]) -> list[Key]:
    """Leave out the features that are slices too, which are searched as slices."""
    sliced = {key.name: key.source for key in slices}
    for key in features:
        if not sliced.get(key.name, key.source).meta.eq(key.source):
            raise InvalidInput(f"a feature and a slice are both called {key.name!r}", "alias one")
    return [key for key in features if key.name not in sliced]


def _scores(columns: Columns, schema: pl.Schema, skip: Sequence[str]) -> tuple[list[pl.Expr], bool]:
    """Return the scores with the baseline last, and whether the baseline was listed among them."""
    scores = score_columns(columns.score, schema, skip)
    if columns.baseline is None:
        return scores, False
    baseline = single_column("baseline", columns.baseline)
    others = [score for score in scores if not score.meta.eq(baseline)]
    # A list or selector may well include the baseline; alone, it is compared with itself.
    return [*(others or scores), baseline], 0 < len(others) < len(scores)


def _threshold_columns(columns: Columns) -> dict[str, pl.Expr]:
    shared = None if isinstance(columns.threshold, Mapping) else columns.threshold
    cuts = [
        Threshold.of(shared),
        *(request(metric, shared).threshold for metric in columns.metrics),
    ]
    return {f"cut {cut.key}": cut.value for cut in cuts if cut and isinstance(cut.value, pl.Expr)}
