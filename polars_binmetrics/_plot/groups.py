"""Reduce the rows to a few points for each model and segment."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_binmetrics._engines.opening import checked_rows
from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._namespace import BinmNamespace
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight
from polars_binmetrics._source import (
    Tags,
    naming_read_failures,
    refuse_values_as_columns,
    slice_labels,
)
from polars_binmetrics._study.arguments import Columns, IntoScores, IntoThresholds
from polars_binmetrics._study.inputs import Inputs, Model
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._wording import some_of

By = str | pl.Expr | Sequence[str | pl.Expr] | None

_MOST_GROUPS = 200
_BYTES_PER_CHART = 900_000
# As indented JSON, without the names of the model and segment.
_BYTES_PER_POINT = 280


@dataclass(frozen=True, eq=False)
class ChartGroups:
    """A chart has one group of rows for each of these models in each of these segments."""

    columns: Inputs
    frame: pl.LazyFrame
    members: Sequence[Model]
    slicing: Slicing
    segment_names: list[str]

    @classmethod
    def of(
        cls,
        frame: Any,
        score: IntoScores,
        label: IntoColumn,
        by: By,
        weight: IntoWeight,
        pos_label: object,
        threshold: IntoThresholds = None,
    ) -> ChartGroups:
        refuse_values_as_columns("by", by)
        crossed = (by,) if isinstance(by, str | pl.Expr | Tags) else tuple(() if by is None else by)
        if any(isinstance(item, Tags) for item in crossed):
            raise WrongType("a chart's segments cannot overlap", "explode the column of tags first")
        slices = None if by is None else [crossed]
        columns, rows = checked_rows(
            frame, Columns(score, label, slices, 1, threshold, weight, pos_label)
        )
        models, slicing = columns.models(), next(iter(columns.slicings), Slicing())
        found = _per_segment(rows, slicing, pl.len())
        if found.height * len(models) > _MOST_GROUPS:
            raise InvalidInput(
                f"{len(models)} model(s) in {found.height:,} segments of "
                f"{slicing.name!r} are more than the {_MOST_GROUPS} that a chart can show",
                "filter or bin the column, or draw binm.evaluate's result with binm.plot.forest",
            )
        (names,) = slice_labels([{key.name: found[key.column] for key in slicing.keys}])
        return cls(columns, rows, models, slicing, names.to_list())

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.members]

    @property
    def is_split(self) -> bool:
        return bool(self.slicing.keys)

    @property
    def inputs(self) -> dict[str, Any]:
        """Return the arguments that every `.binm` method takes, as columns of `frame`."""
        roles = [role for role in ("label", "weight") if role in self.columns.sources]
        columns = {role: self.columns.column(role).expr for role in roles}
        return {**columns, "pos_label": self.columns.columns.pos_label}

    @property
    def panel(self) -> str | None:
        """Return the column of `with_names` to facet by, if there are several groups."""
        return "panel" if self.is_split or len(self.models) > 1 else None

    @property
    def score_scale(self) -> Literal["shared", "independent"]:
        """Return how panels share an axis of raw scores, whose range differs between models."""
        return "independent" if len(self.models) > 1 else "shared"

    def points_each(self, wanted: int, series: int = 1) -> int:
        """Return `wanted` points for each of a group's `series`, or fewer for a heavy chart."""
        lines = len(self.models) * len(self.segment_names) * series
        names = sum(max(len(json.dumps(n)) for n in ns) for ns in (self.models, self.segment_names))
        points = _BYTES_PER_CHART // (_BYTES_PER_POINT + 2 * names)
        return max(2, min(wanted, points // lines))

    def reduce(self, summary: Callable[[BinmNamespace, Model], pl.Expr]) -> pl.DataFrame:
        """Return `model`, `segment`, and the fields of the struct or curve that `summary` gives."""
        values = [
            summary(BinmNamespace(model.rows.source.expr), model).alias(f"summary {index}")
            for index, model in enumerate(self.members)
        ]
        reduced = _per_segment(self.frame, self.slicing, *values)
        names = pl.Series("segment", self.segment_names)
        table = pl.concat(
            reduced.select(pl.lit(model).alias("model"), names, summary=f"summary {index}")
            for index, model in enumerate(self.models)
        )
        if table.schema["summary"] == pl.List:
            table = table.explode("summary")
        return table.unnest("summary")

    def undrawn(self, drawn: pl.DataFrame, reason: str) -> list[str]:
        """Return a note that names the groups missing from `drawn`, if there are any."""
        present = set(drawn.select("model", "segment").unique().rows())
        missing = [
            self._name(model, segment)
            for model in self.models
            for segment in self.segment_names
            if (model, segment) not in present
        ]
        shown, more = some_of(missing, 3)
        return [f"Not drawn ({reason}): {'; '.join(shown)}{more}"] if missing else []

    def with_names(self, data: pl.DataFrame) -> pl.DataFrame:
        """Add the column `panel`, which names each row's model and segment together."""
        names = [self._name(*pair) for pair in data.select("model", "segment").rows()]
        return data.with_columns(panel=pl.Series(names, dtype=pl.String))

    def _name(self, model: str, segment: str) -> str:
        if not self.is_split:
            return model
        return segment if len(self.models) == 1 else f"{model}, {segment}"


def _per_segment(rows: pl.LazyFrame, slicing: Slicing, *values: pl.Expr) -> pl.DataFrame:
    keys = slicing.columns
    with naming_read_failures():
        if not keys:
            return rows.select(values).collect()
        return rows.group_by(keys).agg(values).sort(keys, nulls_last=True).collect()
