"""Finding the user's `reference` value among a key's values."""

from __future__ import annotations

import sys
from contextlib import suppress
from datetime import datetime
from numbers import Real

import numpy as np
import polars as pl

from polars_binmetrics._errors import InvalidInput, WrongType, listed
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.labels import label_literal
from polars_binmetrics._source.naming import TEXT, readable


def is_reference(name: str, values: pl.Series, reference: object) -> pl.Series:
    """Mark where the key `name` equals `reference`, or else prints as it. Refuse if nowhere."""
    value = _plain(reference)
    try:
        equal = _equal(values, value)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        equal = _reads_as(values, value)
    if not equal.any():
        shown = listed(map(_Unquoted, readable(values.unique(maintain_order=True))))
        raise InvalidInput(
            f"reference {reference!r} ({type(reference).__name__}) never occurs in {name!r} "
            f"({values.dtype}); its values are {shown}"
        )
    return equal


class _Unquoted(str):
    """This text is listed without quotes, as in a label."""

    def __repr__(self) -> str:
        return str(self)


def _plain(value: object) -> object:
    pandas = sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        return pl.Series(np.array([value])).item()
    return value


def _equal(values: pl.Series, value: object) -> pl.Series:
    is_nan = isinstance(value, float | np.floating) and value != value
    if is_nan and values.dtype.is_float() and values.is_nan().any():
        return values.is_nan().fill_null(False)
    # pandas writes NaN for a missing value of any type.
    if value is None or is_nan:
        return values.is_null()
    if values.dtype.is_nested():
        literal = pl.lit(pl.Series([value], dtype=values.dtype)).first()
    else:
        literal = label_literal(Column(pl.col("key"), values.dtype), value, "reference")
    return values.to_frame("key").select(pl.col("key").eq_missing(literal)).to_series()


def _reads_as(values: pl.Series, value: object) -> pl.Series:
    """Match by text a date, a pandas period or bin, or the number of a code such as `01`."""
    texts = readable(values)
    is_flag = isinstance(value, bool) or values.dtype == pl.Boolean
    equal = texts.str.to_lowercase() == str(value).lower() if is_flag else texts == str(value)
    if not equal.any() and values.dtype in TEXT and isinstance(value, Real):
        equal = texts.cast(pl.Float64, strict=False).eq_missing(float(value))
    if not equal.any() and values.dtype == pl.Datetime and isinstance(value, str):
        with suppress(ValueError, WrongType):
            equal = _equal(values, datetime.fromisoformat(value))
    equal &= values.is_not_null()
    return equal & (values.filter(equal).n_unique() == 1)
