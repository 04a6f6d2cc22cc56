"""Bins of numbers and times, whose names say exactly which rows they hold."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from decimal import ROUND_CEILING, Context, Decimal
from math import inf, isinf
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.quantiles import Distribution, Ranked
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._source import readable

_SHORT_DIGITS, _ALL_DIGITS = 6, 17


class Edge(NamedTuple):
    value: pl.Series
    name: str
    has_own_bin: bool = False


class Intervals:
    """Closed on the right, except at an edge that has a bin of its own."""

    def __init__(self, edges: Sequence[Edge], extremes: pl.Series) -> None:
        """`extremes` has the column's dtype, and any infinity that the column has."""
        self._edges, self._is_float = edges, extremes.dtype.is_float()
        opening = "[-inf" if self._is_float and -inf in extremes else "(-inf"
        self.names: list[str] = []
        for _, name, has_own_bin in edges:
            self.names += [f"{opening}, {name})", name] if has_own_bin else [f"{opening}, {name}]"]
            opening = f"({name}"
        self.names.append(f"{opening}, inf{']' if self._is_float and inf in extremes else ')'}")
        self.names += ["NaN"] * self._is_float

    @classmethod
    def at(cls, distribution: Distribution, cuts: Sequence[Ranked], bins: int) -> Intervals:
        """A value between the extremes that fills one of so many `bins` has its own."""
        marks, through, at = distribution.marks, distribution.through, distribution.at
        edges = {n: Edge(value, _name(value, following)) for value, following, n in cuts}
        for mark in common_marks(distribution, bins).tolist():
            if 0 < mark < len(marks) - 1:
                value = marks.slice(mark, 1)
                edges[through[mark]] = Edge(value, _name(value), has_own_bin=True)
                below = through[mark] - at[mark]
                if below in edges and not edges[below].has_own_bin:
                    del edges[below]
        return cls([edges[rows] for rows in sorted(edges)], marks)

    def of(self, column: pl.Expr, names: Sequence[str], dtype: pl.Enum) -> pl.Expr:
        passed = []
        for value, _, has_own_bin in self._edges:
            edge = pl.lit(value).first()
            passed += [column >= edge, column > edge] if has_own_bin else [column > edge]
        index = pl.sum_horizontal(passed, ignore_nulls=False).cast(pl.UInt32)
        if self._is_float:
            index = pl.when(column.is_nan()).then(len(names) - 1).otherwise(index)
        return index.replace_strict(dict(enumerate(names)), return_dtype=dtype)


def common_marks(distribution: Distribution, bins: int) -> Integers:
    return np.flatnonzero(distribution.at * bins > distribution.through[-1])


def quantile_ranks(distribution: Distribution, bins: int) -> list[int]:
    last = int(distribution.through[-1]) - 1
    return below_maximum(distribution, [last * cut // bins for cut in range(1, bins)])


def below_maximum(distribution: Distribution, ranks: Sequence[int]) -> list[int]:
    """A cut at the maximum would cut nothing off, so it moves to the value below."""
    highest = int(distribution.through[-1] - distribution.at[-1]) - 1
    return [min(rank, highest) for rank in ranks]


def _name(value: pl.Series, following: pl.Series | None = None) -> str:
    """For a float, a short number from `value` up to, but not including, the `following` one."""
    exact = _in_full(value)
    if not value.dtype.is_float() or isinf(value[0]):
        return exact
    for digits in range(_SHORT_DIGITS, _ALL_DIGITS):
        rounded = float(Context(digits, ROUND_CEILING).create_decimal(Decimal(exact)))
        stored = pl.Series([rounded]).cast(value.dtype)[0]
        if stored == value[0] or (following is not None and stored < following[0]):
            return f"{rounded:.{digits}g}"
    return exact


def _in_full(value: pl.Series) -> str:
    """`readable` drops a time's fraction of a second, and a duration's nanoseconds."""
    if value.dtype == pl.Time:
        return str(value.dt.to_string("%T%.f")[0])
    if value.dtype == pl.Duration("ns"):
        microseconds, nanoseconds = divmod(value.to_physical()[0], 1000)
        if nanoseconds:
            seconds, fraction = divmod(microseconds, 10**6)
            return f"{timedelta(seconds=seconds)}.{fraction:06}{nanoseconds:03}"
    return str(readable(value)[0])
