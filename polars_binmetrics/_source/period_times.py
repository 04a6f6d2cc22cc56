"""The times that calendar periods are cut from. Other expressions never see them."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

from polars_binmetrics._source.failures import naming_read_failures
from polars_binmetrics._source.offsets import at_offset
from polars_binmetrics._source.source import Source
from polars_binmetrics._source.text.times import TimeColumn
from polars_binmetrics._source.uses import column_name


def calendar_time(
    source: Source, rows: pl.LazyFrame, time: pl.Expr
) -> tuple[pl.Expr, timedelta | None]:
    """Return `time` as a duration cuts it, and the fixed UTC offset whose clock it then shows.

    `rows` is what `source.read` gave. Integers such as 20250131 become dates.
    """
    values = rows.select(time)
    ((name, dtype),) = values.collect_schema().items()
    if dtype.is_integer():
        with naming_read_failures():
            digits = TimeColumn(name, values, lambda: {"": values})
            if digits.starts_with_date_in_digits:
                return digits.dates_from_digits(time).alias(name), None
    column = column_name(time) if dtype == pl.Datetime else None
    if column is not None and (offset := source.utc_offset(column)):
        return at_offset(time, offset), offset
    return time, None
