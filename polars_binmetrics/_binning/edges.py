"""Bin numbers from bin edges, on expressions, Series and arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Booleans, Integers
from polars_binmetrics._rows.elementwise import Values

_TABLE_STEPS = 16_384


@dataclass(frozen=True, eq=False)
class Edges:
    """The inner edges of bins that are numbered from 0, for values of any ordered dtype.

    A value that is listed twice, opening and then closing a bin, has that bin to itself.
    """

    values: pl.Series | NDArray[Any]
    """The edges, ascending. Only an array can bin arrays, and it never calls Polars to do so."""
    opens: Booleans
    """Whether each edge belongs to the bin above it."""

    @classmethod
    def closed(cls, side: Literal["left", "right"], values: pl.Series | NDArray[Any]) -> Edges:
        """Return the edges of bins that are all closed on the same side."""
        return cls(values, np.full(len(values), side == "left"))

    @property
    def n_bins(self) -> int:
        return len(self.values) + 1

    def number(self, values: Values, *, null: int | None = None) -> Values:
        """Return each value's bin, as `numpy.digitize` does. Null values get the bin `null`.

        An expression is compared with each edge, so that it stays elementwise and runs anywhere.
        """
        if isinstance(values, np.ndarray):
            return self._search(np.searchsorted, self.values, values)
        if isinstance(values, pl.Series):
            found = self._search(pl.Series.search_sorted, pl.Series(self.values), values)
            return found.set(values.is_null(), null) if values.has_nulls() else found
        passed = [self._is_above(values, edge) for edge in range(len(self.values))]
        number = pl.sum_horizontal(passed or [~self.holds(values, 0)], ignore_nulls=False)
        return number if null is None else number.fill_null(null)

    def number_by_search(self, values: pl.Expr, *, null: int) -> pl.Expr:
        """Return `number` by binary search: faster with many edges, but not for aggregations."""
        number = self._search(_search_expression, pl.Series(self.values), values)
        return pl.when(values.is_not_null()).then(number).otherwise(null)

    def number_by_comparison(self, values: NDArray[Any]) -> Integers:
        """Return `number` for a long array and a few edges, as bytes."""
        found = np.zeros(len(values), np.uint8)
        for edge in range(len(self.values)):
            found += self._is_above(values, edge).view(np.uint8)
        return found

    def number_by_table(self, values: NDArray[Any]) -> Integers:
        """Return `number` for a long array and many edges, mostly by looking it up on a fine grid.

        Only the values in a step of the grid that has an edge in it are searched for.
        """
        edges = np.asarray(self.values)
        if len(edges) < 2 or not 0 < (width := float(edges[-1]) - float(edges[0])) < np.inf:
            return np.asarray(self.number(values))

        def step_of(values: NDArray[Any]) -> Integers:
            # Rounding never reverses an order, so steps without an edge lie within one bin.
            with np.errstate(all="ignore"):
                steps = (values - np.float64(edges[0])) * np.float64(_TABLE_STEPS / width)
            return np.asarray(
                np.fmax(np.fmin(steps, _TABLE_STEPS, out=steps), 0, out=steps), np.intp
            )

        counts = np.bincount(step_of(edges), minlength=_TABLE_STEPS + 1)
        table = np.where(counts > 0, -1, counts.cumsum()).astype(np.int32)
        found = table.take(step_of(values))
        unsure = np.flatnonzero(found < 0)
        found[unsure] = self.number(values[unsure])
        return np.asarray(found)

    def holds(self, values: Values, number: int) -> Values:
        """Return whether each value lies in one bin, from that bin's two edges alone."""
        sides = [self._is_above(values, number - 1)] if number else []
        sides += [~self._is_above(values, number)] if number < len(self.values) else []
        return reduce(and_, sides) if sides else values == values

    def _is_above(self, values: Values, edge: int) -> Values:
        if isinstance(self.values, pl.Series):
            # A Python scalar would lose the dtype, and a time's nanoseconds.
            bound = pl.lit(self.values.slice(edge, 1)).first()
        else:
            bound = self.values[edge].item()
        return values >= bound if self.opens[edge] else values > bound

    def _search(self, search: Any, edges: Any, values: Values) -> Values:
        if self.opens.all() or not self.opens.any():
            return search(edges, values, "right" if self.opens.all() else "left")
        opening, closing = (edges[np.flatnonzero(kind)] for kind in (self.opens, ~self.opens))
        return search(opening, values, "right") + search(closing, values, "left")


def named(number: pl.Expr, names: Sequence[str], dtype: pl.Enum) -> pl.Expr:
    """Return the name of each bin number. `dtype` may hold further names."""
    return number.cast(pl.UInt32).replace_strict(dict(enumerate(names)), return_dtype=dtype)


def _search_expression(edges: pl.Series, values: pl.Expr, side: Any) -> pl.Expr:
    return pl.lit(edges).search_sorted(values, side)
