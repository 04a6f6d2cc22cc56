"""Bins of numbers and times, whose names say exactly which rows they hold."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from decimal import ROUND_CEILING, Context, Decimal
from math import inf, isinf
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges, named
from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._kernel.arrays import Integers

_SHORT_DIGITS, _ALL_DIGITS = 6, 17


class CutPoint(NamedTuple):
    value: pl.Series
    """One value, in the column's dtype."""
    name: str
    has_own_bin: bool = False


class Intervals:
    """Named bins that close on the right, except below a value that has a bin of its own."""

    def __init__(self, cuts: Sequence[CutPoint], extremes: pl.Series) -> None:
        """`extremes` has the cuts' dtype, and any infinity that the column has."""
        self._is_float = extremes.dtype.is_float()
        opening = "[-inf" if self._is_float and -inf in extremes else "(-inf"
        self.names: list[str] = []
        values, opens = [extremes.clear()], []
        for value, name, has_own_bin in cuts:
            self.names += [f"{opening}, {name})", name] if has_own_bin else [f"{opening}, {name}]"]
            values += [value, value] if has_own_bin else [value]
            opens += [True, False] if has_own_bin else [False]
            opening = f"({name}"
        self.names.append(f"{opening}, inf{']' if self._is_float and inf in extremes else ')'}")
        self.names += ["NaN"] * self._is_float
        self._edges = Edges(pl.concat(values, rechunk=True), np.array(opens, np.bool_))

    @classmethod
    def at(cls, distribution: Distribution, positions: Integers, bins: int) -> Intervals:
        """Cut at some of a distribution's values, and around each common one but the extremes."""
        values, cumulative = distribution.values, distribution.cumulative
        cuts = {}
        for at in positions.tolist():
            value = values.slice(at, 1)
            cuts[cumulative[at]] = CutPoint(value, _name(value, values.slice(at + 1, 1)))
        for at in common_values(distribution, bins).tolist():
            if 0 < at < len(values) - 1:
                value = values.slice(at, 1)
                cuts[cumulative[at]] = CutPoint(value, _name(value), has_own_bin=True)
                below = cumulative[at] - distribution.weight[at]
                if below in cuts and not cuts[below].has_own_bin:
                    del cuts[below]
        return cls([cuts[rows] for rows in sorted(cuts)], values)

    def label(self, column: pl.Expr, names: Sequence[str], dtype: pl.Enum) -> pl.Expr:
        """Return each row's bin under `names`, which stand for `self.names`. Null stays null."""
        number = self._edges.number(column)
        if self._is_float:
            number = pl.when(column.is_nan()).then(len(names) - 1).otherwise(number)
        return named(number, names, dtype)


def common_values(distribution: Distribution, bins: int) -> Integers:
    """Find the values that have more rows than one of so many equal bins."""
    return np.flatnonzero(distribution.weight * bins > distribution.cumulative[-1])


def quantile_cuts(distribution: Distribution, bins: int) -> Integers:
    """Find the unweighted quantiles that `numpy.quantile` gives with `method="lower"`."""
    last = int(distribution.cumulative[-1]) - 1
    return cuts_at_ranks(distribution, [last * cut // bins for cut in range(1, bins)])


def cuts_at_ranks(distribution: Distribution, ranks: Sequence[int]) -> Integers:
    """Find order statistics. The maximum would cut nothing off, so the value below replaces it."""
    highest = int(distribution.cumulative[-1] - distribution.weight[-1]) - 1
    return distribution.order_statistics([min(rank, highest) for rank in ranks])


def _name(value: pl.Series, following: pl.Series | None = None) -> str:
    """Name a cut. A float gets a short number from `value` up to, but not at, `following`."""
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
    """Write a value out, with the fractions of a second that a cast or a timedelta would drop."""
    if value.dtype == pl.Time:
        return str(value.dt.to_string("%T%.f")[0])
    if value.dtype == pl.Duration("ns"):
        microseconds, nanoseconds = divmod(value.to_physical()[0], 1000)
        if nanoseconds:
            seconds, fraction = divmod(microseconds, 10**6)
            return f"{timedelta(seconds=seconds)}.{fraction:06}{nanoseconds:03}"
    return str(value[0] if value.dtype == pl.Duration else value.cast(pl.String)[0])
