"""pandas frames, some of whose usual slice columns Polars has no dtype for."""

from __future__ import annotations

import sys
from typing import Any

import polars as pl


def is_pandas(frame: object) -> bool:
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def from_pandas(frame: Any) -> pl.DataFrame:
    return pl.DataFrame([_series(column).alias(str(name)) for name, column in frame.items()])


def _series(column: Any) -> pl.Series:
    from pyarrow import ArrowException

    pandas = sys.modules["pandas"]
    is_categorical = isinstance(column.dtype, pandas.CategoricalDtype)
    dtype = column.dtype.categories.dtype if is_categorical else column.dtype
    if isinstance(dtype, pandas.IntervalDtype | pandas.PeriodDtype):
        # What `cut`, `qcut` and `to_period` give. An Enum keeps the bins in their order.
        bins = column.astype("category").cat
        names = pl.Series([str(name) for name in bins.categories], dtype=pl.String)
        positions = pl.Series(bins.codes.to_numpy()).replace(-1, None)
        return names.cast(pl.Enum(names)).gather(positions)
    try:
        return pl.Series(column)
    except (ArrowException, TypeError, OverflowError):
        # A column of mixed objects must not stop an audit that may never read it.
        return pl.Series(column.astype("string"))
