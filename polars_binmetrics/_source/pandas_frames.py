"""pandas frames, some of whose usual slice columns Polars has no dtype for."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

import polars as pl

from polars_binmetrics._errors import WrongType
from polars_binmetrics._extras import require
from polars_binmetrics._source.objects import as_text
from polars_binmetrics._source.source import ColumnwiseSource


class PandasFrame(ColumnwiseSource):
    def __init__(self, frame: Any, named: Sequence[str] | None) -> None:
        columns = [str(name) for name in frame.columns]
        self._frame = frame
        self._levels = {
            level: str(name)
            for level, name in enumerate(frame.index.names)
            if name is not None and str(name) not in columns
            if named is None or str(name) in named
        }
        super().__init__([*columns, *self._levels.values()])

    def _column(self, position: int) -> Any:
        if position < (width := self._frame.shape[1]):
            return self._frame.iloc[:, position]
        return self._frame.index.get_level_values(list(self._levels)[position - width]).to_series()

    def _series(self, position: int, *, empty: bool) -> pl.Series:
        column = self._column(position)
        # Only its values tell what a column of objects holds.
        sample = column.iloc[:0] if empty and column.dtype != object else column
        require("pyarrow", "pandas")
        try:
            return _to_polars(sample.rename("value"))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, ValueError) as error:
            raise WrongType(
                f"column {self._header[position]!r} has dtype {column.dtype}, "
                "which Polars cannot hold"
            ) from error

    def _categories(self, name: str) -> pl.Series | None:
        categories = getattr(self._column(self._header.index(name)).dtype, "categories", None)
        return None if categories is None else _to_polars(categories.to_series(name="value"))

    def utc_offset(self, name: str) -> timedelta | None:
        return _odd_offset(self._column(self._header.index(name)).dtype)


def _odd_offset(dtype: Any) -> timedelta | None:
    """Return a fixed UTC offset if it is no whole hour: Polars has no zone for those."""
    zone = getattr(dtype, "tz", None)
    offset: timedelta | None = None if zone is None else zone.utcoffset(None)
    return offset if offset and offset.seconds % 3600 else None


def _to_polars(column: Any) -> pl.Series:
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
    # Arrow would hand Polars their bytes.
    if dtype.kind == "O" and any(isinstance(v, UUID) for v in column.dropna().head(1)):
        return as_text(column)
    if isinstance(dtype, pandas.SparseDtype):
        column = column.sparse.to_dense()
    if _odd_offset(dtype):
        column = column.astype(dtype).dt.tz_convert("UTC")
    try:
        return pl.Series(column)
    except (ArrowException, TypeError, OverflowError):
        return pl.Series(column.astype("string"))  # Mixed objects.
