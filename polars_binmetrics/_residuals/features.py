"""Decide from a sample of the rows how each feature is searched, or why it cannot be."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._binning.round_edges import round_edges
from polars_binmetrics._binning.sample import MULTIPLICITY
from polars_binmetrics._errors import InputNote
from polars_binmetrics._residuals.columns import Feature, RangeColumn, TagColumn, ValueColumn
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._study.slicings import Key

MOST_VALUES, MOST_TAGS = 1000, 250
# A value must be in this many rows of the sample to be searched.
_LEAST_ROWS = 5
# Integers that never repeat are an id if they span less than this many times the rows.
_ID_SPAN = 10


class SkippedFeature(InputNote):
    feature = ""

    @classmethod
    def of(cls, key: Key, reason: str, remedy: str = "leave it out of features") -> SkippedFeature:
        note = cls(f"feature {key.name!r} was not searched: {reason}", remedy)
        note.feature = key.name
        return note


def is_searchable(dtype: pl.DataType) -> bool:
    if isinstance(dtype, pl.List):
        return dtype.inner in (*TEXT, pl.Boolean) or dtype.inner.is_integer()
    return dtype.is_numeric() or dtype.is_temporal() or dtype in (*TEXT, pl.Boolean, pl.Null)


def feature_columns(
    key: Key, sample: pl.DataFrame, height: int, bins: int
) -> Sequence[Feature] | SkippedFeature:
    """Return a feature's search columns, which are none if it is constant, or a note.

    `height` counts all rows, and `bins` is about the most that a number or time is cut into.
    """
    rows = sample.select(value=key.column, weight=MULTIPLICITY)
    dtype = rows["value"].dtype
    if isinstance(dtype, pl.List):
        return _tags(key, rows)
    if rows["value"].n_unique() < 2:
        return []
    if dtype.is_numeric() or dtype.is_temporal():
        return _ranges(key, rows, height, bins)
    rows = rows.with_columns(_plain(pl.col("value"), dtype))
    common = _common(rows, MOST_VALUES)
    if 2 * common["weight"].sum() < rows["weight"].sum():
        reason = "few of its values recur, as in an id or free text"
        return SkippedFeature.of(key, reason, "leave it out of features, or group its values")
    return [ValueColumn(key, common["value"].sort(nulls_last=True))]


def compared_as(dtype: pl.DataType) -> pl.DataType:
    """Return the dtype in which a feature of numbers or times is compared with its edges."""
    if dtype.is_temporal() or dtype == pl.Float32:
        return dtype
    fits = dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128)
    return pl.Int64() if fits else pl.Float64()


def _ranges(
    key: Key, rows: pl.DataFrame, height: int, bins: int
) -> Sequence[Feature] | SkippedFeature:
    dtype, given = compared_as(rows["value"].dtype), rows["value"]
    distribution = Distribution.of(given.cast(dtype), rows["weight"].to_numpy())
    if (distinct := distribution.values).is_empty():
        return []
    never_repeats = given.dtype.is_integer() and len(distinct) == rows.height > bins
    if never_repeats and distinct[-1] - distinct[0] < _ID_SPAN * height:
        return SkippedFeature.of(key, "it numbers the rows, as an id does")
    return [RangeColumn(key, dtype, round_edges(distribution, bins))]


def _tags(key: Key, rows: pl.DataFrame) -> Sequence[Feature] | SkippedFeature:
    tags = rows.with_columns(pl.col("value").list.unique()).explode("value").drop_nulls()
    common = _common(tags.with_columns(_plain(pl.col("value"), tags["value"].dtype)), MOST_TAGS)
    if common.is_empty() and tags.height:
        return SkippedFeature.of(key, "no value recurs in its lists")
    # A value that every list holds would only stand for all rows.
    is_everywhere = pl.col("len") == rows.height
    values = common.filter(~is_everywhere)["value"].sort()
    return [TagColumn(key, values[at : at + 1]) for at in range(len(values))]


def _plain(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    return values.cast(pl.String) if dtype in TEXT else values


def _common(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    """Return the `most` heaviest values that recur, with their weights."""
    totals = rows.group_by("value").agg(pl.col("weight").sum(), pl.len())
    # Rows that are equal in every column are one row of the sample.
    if totals.height > _LEAST_ROWS:
        totals = totals.filter(pl.max_horizontal("len", "weight") >= _LEAST_ROWS)
    return totals.sort(pl.col("weight").round_sig_figs(9), "value", descending=True).head(most)
