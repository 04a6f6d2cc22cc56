"""Check that new rows have the columns that a correction reads, in dtypes that mean the same."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import WrongType
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._source.naming import TEXT


def conformed(column: Column, fitted: pl.DataType) -> pl.Expr:
    """Return a column as its conditions compare it, or refuse it if its values may mean others."""
    given = column.dtype
    if not _is_compatible(given, fitted):
        raise WrongType(
            f"column {column.name!r} has dtype {given}, but the correction was fitted on {fitted}",
            "cast it to that, if its values still mean the same",
        )
    # Casting a fraction to an integer would cut it off, and a list's own test casts its values.
    if (
        given == fitted
        or isinstance(given, pl.List)
        or (fitted.is_integer() and given.is_integer())
    ):
        return column.expr
    if fitted.is_integer():
        return column.expr.cast(pl.Float64).fill_nan(None)
    return column.expr.cast(fitted)


def _is_compatible(given: pl.DataType, fitted: pl.DataType) -> bool:
    if given == pl.Null:
        return True
    if isinstance(fitted, pl.List):
        return isinstance(given, pl.List) and _is_compatible(
            inner_dtype(given), inner_dtype(fitted)
        )
    if isinstance(fitted, pl.Datetime):
        is_naive = fitted.time_zone is None
        return isinstance(given, pl.Datetime) and (given.time_zone is None) == is_naive
    if fitted.is_numeric():
        # In fewer digits, a value that was on an edge may have fallen below it.
        return given.is_numeric() and not (
            fitted == pl.Float64 and given in (pl.Float32, pl.Float16)
        )
    return given in TEXT if fitted == pl.String else given.base_type() == fitted.base_type()


def inner_dtype(dtype: pl.List) -> pl.DataType:
    return pl.Series(dtype=dtype.inner).dtype
