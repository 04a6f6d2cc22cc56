"""Comparing scores with a threshold, in the score's own dtype."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._errors import InvalidInput, MissingThreshold, WrongType
from polars_binmetrics._rows.binary import AnyRows, Check, within_unit_interval
from polars_binmetrics._rows.columns import (
    Column,
    expression_key,
    name_of,
    single_column,
    with_dtypes,
)
from polars_binmetrics._rows.elementwise import Values
from polars_binmetrics._rows.guards import nan_problem

Number = int | float | Decimal
DEFAULT_THRESHOLD = 0.5
_DEFAULT_NEEDS_PROBABILITIES = within_unit_interval(
    f"the default threshold of {DEFAULT_THRESHOLD} needs probabilities, so pass threshold",
    MissingThreshold,
)


@dataclass(frozen=True, eq=False)
class Threshold:
    """A checked `threshold` argument."""

    value: Number | pl.Expr
    is_default: bool = False

    @classmethod
    def of(cls, threshold: object) -> Threshold:
        if threshold is None:
            return _DEFAULT
        if isinstance(threshold, str | pl.Expr):
            return cls(single_column("threshold", threshold))
        return cls(threshold_number(threshold))

    @property
    def key(self) -> str:
        """Return a text that is equal for equal thresholds, so that metrics share their counts."""
        if isinstance(self.value, pl.Expr):
            return expression_key(self.value)
        return repr(self.value)

    @property
    def checks(self) -> tuple[Check, ...]:
        if isinstance(cut := self.value, pl.Expr):
            name = name_of(cut)
            return (lambda rows: nan_problem("threshold", name, cut.cast(pl.Float64)),)
        return (_DEFAULT_NEEDS_PROBABILITIES,) if self.is_default else ()

    @property
    def is_number(self) -> bool:
        return not isinstance(self.value, pl.Expr)

    def selects(self, rows: AnyRows) -> Values:
        """Mark the rows that are predicted positive; null where the score or threshold is."""
        if self not in rows.selections:
            rows.selections[self] = self._selects(rows.score)
        return rows.selections[self]

    def _selects(self, score: Column | NDArray[Any]) -> Values:
        if isinstance(self.value, pl.Expr):
            assert isinstance(score, Column)
            return with_dtypes([self.value], lambda columns: _meets_column(score, columns[0]))
        if isinstance(score, np.ndarray):
            return score >= score.dtype.type(float(self.value))
        if score.dtype.is_float():
            return score.expr >= _float_literal(float(self.value), score.dtype)
        stored, lowest = score.expr.to_physical(), _lowest_selected(self.value, score.dtype)
        if lowest is None:
            return stored != stored  # False, and null where the score is.
        return stored >= pl.lit(lowest, dtype=pl.UInt128 if score.dtype == pl.UInt128 else None)


_DEFAULT = Threshold(DEFAULT_THRESHOLD, is_default=True)


@lru_cache(maxsize=64)
def _float_literal(value: float, dtype: pl.DataType) -> pl.Expr:
    return pl.lit(value, dtype=pl.Float64).cast(dtype)


def threshold_number(value: object) -> Number:
    if isinstance(value, Integral):
        return int(value)
    if not isinstance(value, Real | Decimal):
        raise WrongType(f"a threshold must be a number, got {value!r}")
    if math.isnan(value):
        raise InvalidInput("a threshold must not be NaN")
    return value if isinstance(value, Decimal) else float(value)


def comparable(score: Column, thresholds: Sequence[Number]) -> tuple[pl.Expr, pl.Series]:
    """Return the score and the thresholds in one dtype, where `>=` agrees with `selects`.

    A threshold above every value of that dtype is null.
    """
    if score.dtype.is_float():
        return score.expr, pl.Series([float(value) for value in thresholds]).cast(score.dtype)
    lowest = [_lowest_selected(value, score.dtype) for value in thresholds]
    widest = pl.UInt128 if score.dtype == pl.UInt128 else pl.Int128
    return score.expr.to_physical().cast(widest), pl.Series(lowest, dtype=widest)


def _lowest_selected(threshold: Number, dtype: pl.DataType) -> int | None:
    """Return the least 128-bit integer that meets `threshold`; floats would merge large scores."""
    least = 0 if dtype == pl.UInt128 else -(2**127)
    if math.isinf(threshold):
        return None if threshold > 0 else least
    if isinstance(dtype, pl.Decimal):
        # Read as typed: a Decimal score of 0.1 meets 0.1, though that float is a little larger.
        exact = Fraction(str(threshold)) * 10**dtype.scale
    else:
        exact = Fraction(threshold)
    lowest = max(least, math.ceil(exact))
    return lowest if lowest < least + 2**128 else None


def _meets_column(score: Column, threshold: Column) -> pl.Expr:
    cut = threshold.numeric("threshold")
    if score.dtype.is_float():
        meets = score.expr >= cut.expr.cast(score.dtype)
    elif not cut.dtype.is_float():
        meets = score.expr >= cut.expr
    elif score.dtype.is_decimal():
        meets = score.expr.cast(cut.dtype) >= cut.expr
    else:
        limit = float(2**126)
        whole = cut.expr.cast(pl.Float64).ceil().clip(-limit, limit).cast(pl.Int128, strict=False)
        meets = score.expr >= whole
    return meets
