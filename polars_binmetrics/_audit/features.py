"""Turning the features of a search into columns to slice by."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from polars_binmetrics._audit.slices import IntoSlice, IntoSlices, readable, slice_items
from polars_binmetrics._audit.source import expand, require_columns
from polars_binmetrics._audit.study import counts_as_row

MAX_UNCUT_VALUES = 20


def sliceable(
    frame: pl.LazyFrame, features: IntoSlices, skip: Sequence[str], weight: pl.Expr | None
) -> list[IntoSlice]:
    """The features, with many-valued numbers and times cut at their quartiles."""
    schema = frame.collect_schema()
    items = slice_items(features)
    crosses = [
        [column for part in parts for column in expand(part, "a feature", schema, skip)]
        for parts in (item if isinstance(item, tuple | list) else [item] for item in items)
    ]
    require_columns(schema, [*(column for columns in crosses for column in columns), *skip])
    sliced: list[IntoSlice] = []
    for item, columns in zip(items, crosses, strict=True):
        cut = [_cut(frame, column, weight) for column in columns]
        sliced += [tuple(cut)] if isinstance(item, tuple | list) else cut
    return sliced


def _cut(frame: pl.LazyFrame, feature: pl.Expr, weight: pl.Expr | None) -> pl.Expr:
    ((name, dtype),) = frame.select(feature).collect_schema().items()
    if not (dtype.is_numeric() or dtype.is_temporal()):
        return feature
    counts = pl.lit(True) if weight is None else counts_as_row(weight)
    values = (
        frame.select(value=feature, counts=counts).filter("counts").collect()["value"].drop_nulls()
    )
    values = (values.drop_nans() if dtype.is_float() else values).sort()
    if values.n_unique() <= MAX_UNCUT_VALUES:
        return feature
    # A quartile at the maximum would cut nothing off, so it moves to the value below.
    last_below_top = values.filter(values < values.tail(1)).len() - 1
    positions = [min((len(values) - 1) * quarter // 4, last_below_top) for quarter in (1, 2, 3)]
    edges = values.gather(positions).unique(maintain_order=True)
    ends = ["-inf", *_edge_names(edges), "inf"]
    names = [f"({low}, {high}]" for low, high in pairwise(ends)]
    names[-1] = f"({ends[-2]}, inf)"
    index = pl.sum_horizontal(
        (feature > pl.lit(edges.slice(i, 1)).first() for i in range(len(edges))), ignore_nulls=False
    ).cast(pl.UInt8)
    if dtype.is_float():
        index = pl.when(feature.is_nan()).then(len(names)).otherwise(index)
        names.append("NaN")
    return index.replace_strict(dict(enumerate(names)), return_dtype=pl.Enum(names)).alias(name)


def _edge_names(edges: pl.Series) -> list[str]:
    if edges.dtype.is_float():
        short = [f"{edge:.6g}" for edge in edges]
        if len(set(short)) == len(short):
            return short
    return readable(edges).to_list()
