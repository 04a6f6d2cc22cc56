"""Tests of one column's value, each as an expression, as SQL and as a label.

A value is a Series of one element, in the column's dtype. NaN counts as missing.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import polars as pl

from polars_binmetrics._residuals import sql
from polars_binmetrics._source import readable


class Bound(NamedTuple):
    value: pl.Series
    is_included: bool


@dataclass(frozen=True, eq=False)
class InRange:
    low: Bound | None
    high: Bound | None
    is_float: bool = False

    @property
    def text(self) -> str:
        low, high = self.low, self.high
        first = "(-inf" if low is None else "(["[low.is_included] + _text(low.value)
        last = "inf)" if high is None else _text(high.value) + ")]"[high.is_included]
        return f"{first}, {last}"

    def holds(self, column: pl.Expr) -> pl.Expr:
        low, high = self.low, self.high
        sides = [] if low or high else [column.is_not_null()]
        if low is not None:
            sides.append((column.ge if low.is_included else column.gt)(_lit(low.value)))
        if high is not None:
            sides.append((column.le if high.is_included else column.lt)(_lit(high.value)))
        # A comparison is faster than `is_not_nan`.
        return pl.all_horizontal(sides + [column <= inf] * self._would_hold_nan)

    def sql(self, name: str, *, may_be_nan: bool) -> str | None:
        sides = [
            sql.compared(name, operator + "=" * bound.is_included, bound.value)
            for operator, bound in ((">", self.low), ("<", self.high))
            if bound is not None
        ]
        sides = sides or [f"{sql.identifier(name)} IS NOT NULL"]
        if may_be_nan and self._would_hold_nan:
            sides.append(f"{sql.identifier(name)} <> {sql.NAN}")
        return conjunction(sides)

    @property
    def _would_hold_nan(self) -> bool:
        """Return whether the bounds let NaN through, which is above every number."""
        return self.high is None and self.is_float


@dataclass(frozen=True, eq=False)
class Equals:
    """The value may be null, which then differs from NaN, as it does between slices."""

    value: pl.Series

    @property
    def text(self) -> str:
        return _text(self.value)

    def holds(self, column: pl.Expr) -> pl.Expr:
        if self.value.dtype in (pl.String, pl.Categorical, pl.Enum):
            return column.cast(pl.String).eq_missing(pl.lit(self.value[0], pl.String))
        return column.eq_missing(_lit(self.value))

    def sql(self, name: str, *, may_be_nan: bool) -> str | None:
        if self.value.has_nulls():
            return f"{sql.identifier(name)} IS NULL"
        return sql.compared(name, "=", self.value)


@dataclass(frozen=True, eq=False)
class IsMissing:
    is_float: bool
    text = "null"

    def holds(self, column: pl.Expr) -> pl.Expr:
        return (column.fill_nan(None) if self.is_float else column).is_null()

    def sql(self, name: str, *, may_be_nan: bool) -> str | None:
        column = sql.identifier(name)
        if self.is_float and may_be_nan:
            return f"({column} IS NULL OR {column} = {sql.NAN})"
        return f"{column} IS NULL"


@dataclass(frozen=True, eq=False)
class Contains:
    """This tests whether a list holds the value or, if not `is_held`, lacks it."""

    value: pl.Series
    is_held: bool = True

    @property
    def text(self) -> str:
        return _text(self.value)

    def holds(self, column: pl.Expr) -> pl.Expr:
        found = column.cast(pl.List(self.value.dtype)).list.contains(_lit(self.value))
        return found if self.is_held else ~found

    def sql(self, name: str, *, may_be_nan: bool) -> str | None:
        column = sql.identifier(name)
        found = f"{sql.literal(self.value)} = ANY({column})"
        return found if self.is_held else f"{column} IS NOT NULL AND NOT COALESCE({found}, FALSE)"


Predicate = InRange | Equals | IsMissing | Contains


def label_of(name: str, predicate: Predicate) -> str:
    if isinstance(predicate, Contains):
        return f"{name} {'has' if predicate.is_held else 'lacks'} {predicate.text}"
    return f"{name}={predicate.text}"


def conjunction(clauses: list[str | None]) -> str | None:
    """Join SQL clauses by AND. Return None if any of them could not be written."""
    if None in clauses:
        return None
    return " AND ".join(map(str, clauses)) or "TRUE"


def _lit(value: pl.Series) -> pl.Expr:
    """Return a literal of the value's own dtype, through its stored form to keep nanoseconds."""
    stored = value.to_physical() if value.dtype.is_temporal() else value
    return pl.lit(stored[0], stored.dtype).cast(value.dtype)


def _text(value: pl.Series) -> str:
    if value.dtype == pl.Datetime:
        return str(value.dt.to_string("%F %T%.f")[0]).removesuffix(" 00:00:00")
    text = str(readable(value)[0])
    return text.removesuffix(".0") if value.dtype.is_float() else text
