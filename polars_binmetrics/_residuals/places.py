"""Say where a region is: as a label, as SQL and as an expression on the study's rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._residuals import sql
from polars_binmetrics._residuals.columns import (
    Feature,
    RangeColumn,
    SliceColumn,
    TagColumn,
    ValueColumn,
)
from polars_binmetrics._residuals.predicates import Equals, Predicate, conjunction, label_of
from polars_binmetrics._residuals.regions import Condition, Region, SearchSpace
from polars_binmetrics._source import column_name
from polars_binmetrics._study.periods import TIME, Periods
from polars_binmetrics._study.slicings import Key


@dataclass(frozen=True, eq=False)
class Place:
    space: SearchSpace
    periods: Periods | None
    region: Region

    @cached_property
    def slice(self) -> int:
        """Return the position of the study's slice that holds the region; 0 is the overall one."""
        for condition in self.region:
            if isinstance(column := self.space.columns[condition.column], SliceColumn):
                return int(self.space.slices.offsets[column.slicing]) + self._low(condition)
        return 0

    @cached_property
    def features(self) -> list[tuple[Feature, Predicate]]:
        return [
            (column, column.predicate(*self.space.local(condition)))
            for condition in self.region
            if isinstance(column := self.space.columns[condition.column], Feature)
        ]

    @property
    def is_overall(self) -> bool:
        """Return whether it has no condition but on the period."""
        return not self.space.without_period(self.region)

    @property
    def predicates(self) -> list[tuple[Key, Predicate]]:
        slices = self.space.slices
        return [(column.key, predicate) for column, predicate in self.features] + [
            (key, Equals(slices.values[key.column].slice(code, 1)))
            for key, code in slices.conditions(self.slice).items()
        ]

    @property
    def label(self) -> str:
        return self._joined([label_of(c.key.name, test) for c, test in self.features], "slice")

    @property
    def described(self) -> pl.DataFrame:
        """Return one row of `slice_by`, `slice` and, if there are slices or features, `keys`."""
        sliced = self.space.slices.described[self.slice]
        names = list(dict.fromkeys(column.key.name for column, _ in self.features))
        found = pl.DataFrame({"slice_by": [self._joined(names, "slice_by")], "slice": [self.label]})
        fields = {
            column.key.name: pl.Series([None], dtype=_key_dtype(column))
            for column in self.space.columns
            if isinstance(column, Feature)
        }
        for column, predicate in self.features:
            fields[column.key.name] = pl.Series([predicate.text])
            if isinstance(column, ValueColumn) and isinstance(predicate, Equals):
                fields[column.key.name] = predicate.value
        if "keys" in sliced.columns:
            fields |= sliced["keys"].struct.unnest().to_dict()
        return found.with_columns(pl.DataFrame(fields).to_struct("keys")) if fields else found

    @property
    def span(self) -> tuple[int | None, int | None]:
        """Return the stored starts of its first period and of the one after its last."""
        if self.periods is None or (condition := self.space.period_of(self.region)) is None:
            return None, None
        low, high = self.space.local(condition)
        observed = self.periods.observed
        return observed[low], observed[high] if high < len(observed) else None

    @property
    def has_passed(self) -> bool:
        return self.span[1] is not None

    @property
    def in_any_period(self) -> pl.Expr:
        """Return whether each row meets the conditions other than on the period."""
        tests = (test.holds(_compared(column)) for column, test in self.features)
        # The overall slice is a bare `True`, which would be one value and not one for each row.
        each_row = pl.col("label").eq_missing(pl.col("label"))
        found = pl.all_horizontal(self.space.slices.holds(self.slice), each_row, *tests)
        return found.fill_null(False)

    @property
    def holds(self) -> pl.Expr:
        return self.side.fill_null(False)

    @property
    def side(self) -> pl.Expr:
        """Return true in the region, false in the rows to compare it with, and null elsewhere.

        Those are its own earlier rows if it starts at some period, and else all other rows.
        """
        first, end = self.span
        if first is None or self.periods is None:
            return self.in_any_period
        start = self.periods.start
        return pl.when(self.in_any_period, True if end is None else start < end).then(
            start >= first
        )

    def where(self, with_nan: Collection[Key], binned: Mapping[Key, Predicate]) -> str | None:
        """Return SQL for the region's rows, or None if a key is no column that SQL could name.

        `with_nan` lists the features that may hold NaN, and `binned` has a test of the column
        itself for each key that is cut into bins.
        """
        clauses = [
            None if name is None else binned.get(key, test).sql(name, may_be_nan=key in with_nan)
            for key, test in self.predicates
            for name in [column_name(key.source)]
        ]
        if self.periods is not None and (first := self.span[0]) is not None:
            name = column_name(self.periods.engine.inputs.columns.carried[TIME])
            start = self.periods.shown(pl.Series([first], dtype=pl.Int64))
            clauses.append(None if name is None else sql.compared(name, ">=", start))
        return conjunction(clauses)

    def _joined(self, parts: list[str], column: str) -> str:
        sliced = self.space.slices.described[column][self.slice]
        return ", ".join([*parts, *[sliced] * bool(self.slice or not parts)])

    def _low(self, condition: Condition) -> int:
        return self.space.local(condition)[0]


def region_of_slice(space: SearchSpace, index: int) -> Region:
    """Return the region of the study's slice at `index`."""
    if not index:
        return ()
    slicing = int(space.slices.slicing_of[index])
    column = int(np.flatnonzero(space.is_slicing)[slicing - 1])
    low = int(space.offsets[column] + index - space.slices.offsets[slicing])
    return (Condition(column, low, low + 1),)


def _compared(column: Feature) -> pl.Expr:
    value = column.key.value
    return value.cast(column.dtype) if isinstance(column, RangeColumn) else value


def _key_dtype(column: Feature) -> Any:
    return pl.String if isinstance(column, RangeColumn | TagColumn) else column.values.dtype
