"""Categories, periods, intervals and other extension types, as dtypes that sort and read well."""

from __future__ import annotations

import json
from typing import Any

import polars as pl

from polars_binmetrics._extras import require
from polars_binmetrics._source.naming import readable
from polars_binmetrics._source.uses import distinct

MOST_UNCUT_VALUES = 20
"""A search cuts a feature of numbers or times that has more values than this."""

_BRACKETS = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}


def plain_dtype(dtype: pl.DataType) -> pl.DataType:
    if not isinstance(dtype, pl.BaseExtension):
        return dtype
    if dtype.ext_name() in _NAMERS:
        return pl.Enum([])
    return pl.Schema({"storage": dtype.ext_storage()})["storage"]


def without_extension(rows: pl.LazyFrame, column: pl.Expr, dtype: Any) -> pl.Expr:
    stored = column.ext.storage()
    if (namer := _NAMERS.get(dtype.ext_name())) is None:
        return stored
    values = distinct(rows, stored).sort()
    return _as_enum(stored, values, namer(values, json.loads(dtype.ext_metadata())))


def uuid_text(stored: pl.Expr) -> pl.Expr:
    return stored.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def as_category(
    rows: pl.LazyFrame, column: pl.Expr, dtype: pl.DataType, order: pl.Series, *, may_be_cut: bool
) -> pl.Expr:
    """Return the column as an Enum if its own dtype would lose the order or invite a cut."""
    is_scale = may_be_cut and (dtype.is_numeric() or dtype.is_temporal())
    if dtype == pl.Enum or (order.is_sorted() and not is_scale):
        return column
    value = column.cast(pl.String) if dtype == pl.Categorical else column
    found = distinct(rows, value).sort()
    if order.is_sorted() and len(found) <= MOST_UNCUT_VALUES:
        return column
    known = order.cast(found.dtype).drop_nulls()
    values = pl.concat([known.filter(known.is_in(found.implode())), found])
    values = values.unique(maintain_order=True)
    return _as_enum(value, values, readable(values).to_list())


def _as_enum(column: pl.Expr, values: pl.Series, names: list[str]) -> pl.Expr:
    enum = pl.Enum(names)
    return column.replace_strict(values, pl.Series(names, dtype=enum), default=None)


def _periods(ordinals: pl.Series, metadata: dict[str, str]) -> list[str]:
    period = require("pandas", "pandas").Period
    return [str(period(ordinal=ordinal, freq=metadata["freq"])) for ordinal in ordinals]


def _intervals(ends: pl.Series, metadata: dict[str, str]) -> list[str]:
    brackets = _BRACKETS[metadata["closed"]]
    return [f"{brackets[0]}{pair['left']}, {pair['right']}{brackets[1]}" for pair in ends]


_NAMERS = {"pandas.period": _periods, "pandas.interval": _intervals}
