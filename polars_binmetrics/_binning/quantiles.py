"""Weighted quantiles of data that may not fit in memory, the same however it comes in batches."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._rows.binary import Rows

Found = TypeVar("Found")
Weights = NDArray[Any]
"""Sums of weights, which are exact integers for a variable without weights."""

_SKETCH_SIZE = 1024
# NumPy sorts and searches these several times as fast as Polars.
_NUMPY_DTYPES = (pl.Float64, pl.Float32, pl.Int64)
# Fractional weights that add up to a quantile's level may fall short of it, in some row orders.
_SLACK = 1 - 1e-12


class Batches(Protocol):
    """Rows that can be read a batch at a time, as every engine's can."""

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        """Make one pass over some columns: `read` each batch, and `merge` the results."""


class Variable(NamedTuple):
    read: Callable[[pl.DataFrame], pl.DataFrame]
    """It gives a batch's `value`, without null or NaN, and its `weight` if there are weights."""
    columns: Sequence[str]

    @classmethod
    def of_column(cls, name: str) -> Variable:
        def read(batch: pl.DataFrame) -> pl.DataFrame:
            values = batch[name].drop_nulls()
            return (values.drop_nans() if values.dtype.is_float() else values).to_frame("value")

        return cls(read, [name])

    @classmethod
    def of_scores(cls, rows: Rows) -> Variable:
        """Return the weighted scores of the rows that count. Reading them refuses bad values."""
        weight = {} if rows.weight is None else {"weight": rows.weight}

        def read(batch: pl.DataFrame) -> pl.DataFrame:
            rows.guard.raise_for(batch.select(rows.highest_code).item())
            return batch.filter(rows.kept).select(value=rows.score.expr, **weight)

        return cls(read, rows.highest_code.meta.root_names() + rows.kept.meta.root_names())


@dataclass(frozen=True, eq=False)
class Distribution:
    """A weighted empirical distribution function, at some of the variable's values.

    The arrays have one entry for each of `values`, and methods return positions among those.
    """

    values: pl.Series
    """They are distinct and ascending, in the variable's dtype."""
    weight: Weights
    """The weight of the rows that equal each value."""
    cumulative: Weights
    """The weight of the rows up to and including each value."""

    @classmethod
    def of(cls, values: pl.Series, weight: Floats) -> Distribution:
        """Return the whole distribution of some finite numbers or times, and skip the others."""
        is_valid = values.is_finite() if values.dtype.is_float() else values.is_not_null()
        is_kept = is_valid.fill_null(False).to_numpy() & (weight > 0)
        stored = values.filter(is_kept).to_physical().to_numpy()
        distinct, position = np.unique(stored, return_inverse=True)
        weights = np.bincount(position, weight[is_kept])
        return cls(pl.Series(distinct).cast(values.dtype), weights, weights.cumsum())

    def quantiles(self, levels: Floats) -> Integers:
        """Find quantiles by the inverted distribution function (Hyndman and Fan 1996, type 1)."""
        return np.asarray(self.cumulative.searchsorted(levels * self.cumulative[-1] * _SLACK))

    def order_statistics(self, ranks: Sequence[int]) -> Integers:
        """Find the unweighted rows of these ranks, which count from 0."""
        return self.cumulative.searchsorted(np.array(ranks, np.int64), "right")

    def edges(self, bins: int) -> Edges:
        """Return the edges of bins of equal weight, closed on the right.

        A value that fills a bin gets an edge on each side.
        """
        positions = self.quantiles(quantile_levels(bins))
        opening = np.unique(positions[self.fills_a_bin(bins)[positions]])
        both = np.concatenate([opening, np.union1d(positions[:-1], opening)])
        order = both.argsort(kind="stable")
        return Edges(self.values[both[order]], order < len(opening))

    def fills_a_bin(self, bins: int) -> Booleans:
        """Return whether each value has at least the weight of one of so many equal bins."""
        return np.asarray(self.weight >= self.cumulative[-1] / bins * _SLACK)


def distributions(
    batches: Batches,
    variables: Mapping[str, Variable],
    wanted: Callable[[Distribution], Integers],
    more_than: int = 0,
) -> dict[str, Distribution]:
    """Find the distribution of each variable that has `more_than` so many distinct values.

    This is exact selection by regular sampling, in three passes. The first takes a sketch of evenly
    spaced order statistics from each batch. The second weighs the intervals between those. The
    third lists the distinct values in just the intervals that `wanted` finds, and the next ones.

    So the quantiles that `wanted` finds in a result are exact, and so is the value after each. A
    result also holds both extremes, and every value of over a thousandth of the rows.
    """

    def one_pass(
        reducers: Mapping[str, Callable[[pl.DataFrame], Found]],
        merge: Callable[[list[Found]], Found],
    ) -> dict[str, Found]:
        def read(batch: pl.DataFrame) -> dict[str, Found]:
            def reduced(name: str) -> Found:
                return reducers[name](variables[name].read(batch))

            found = in_parallel(reduced, list(reducers), threads_calling_polars())
            return dict(zip(reducers, found, strict=True))

        def merge_each(parts: Sequence[dict[str, Found]]) -> dict[str, Found]:
            return {name: merge([part[name] for part in parts]) for name in reducers}

        columns = dict.fromkeys(column for name in reducers for column in variables[name].columns)
        return batches.gather(read, merge_each, list(columns)) if reducers else {}

    sketches = one_pass(dict.fromkeys(variables, partial(_sketch, at_least=more_than + 1)), _union)
    sketches = {name: sketch for name, sketch in sketches.items() if len(sketch) > more_than}
    weights = one_pass({n: partial(_weigh, sketch=s) for n, s in sketches.items()}, _sum)
    coarse = {n: Distribution(sketches[n], at, up.cumsum()) for n, (at, up) in weights.items()}
    listers = {
        name: partial(_list, sketch=found.values, intervals=np.union1d(at, at + 1))
        for name, found in coarse.items()
        for at in [wanted(found)]
    }
    listed = one_pass(listers, _frequencies)
    return {name: _refined(found, listed[name]) for name, found in coarse.items()}


def quantile_edges(
    batches: Batches, variables: Mapping[str, Variable], bins: int
) -> dict[str, Edges]:
    """Find the edges of bins of equal weight, for the variables that have rows."""
    levels = quantile_levels(bins)
    found = distributions(batches, variables, lambda coarse: coarse.quantiles(levels))
    return {name: distribution.edges(bins) for name, distribution in found.items()}


def quantile_levels(bins: int) -> Floats:
    return np.arange(1, bins + 1) / bins


def _frequencies(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Add up the weights of equal values."""
    return pl.concat(tables).lazy().group_by("value").sum().sort("value").collect()


def _sketch(rows: pl.DataFrame, at_least: int) -> pl.Series:
    """Return evenly spaced order statistics, and `at_least` so many values if there are."""
    values = rows["value"]
    is_plain = values.dtype in _NUMPY_DTYPES
    values = pl.Series("value", np.sort(values.to_numpy())) if is_plain else values.sort()
    spaced = np.linspace(0, len(values) - 1, min(len(values), _SKETCH_SIZE)).astype(np.int64)
    sketch = values[spaced].unique()
    return _union([sketch] if len(sketch) >= at_least else [sketch, values.unique().head(at_least)])


def _union(parts: list[pl.Series]) -> pl.Series:
    return pl.concat(parts).unique().sort()


def _interval(values: pl.Series, sketch: pl.Series) -> pl.Series:
    """Return the position of the sketch's first value at or above each of `values`."""
    if values.dtype in _NUMPY_DTYPES:
        edges = Edges.closed("right", sketch.head(-1).to_numpy())
        return pl.Series(edges.number_by_table(values.to_numpy()))
    found: pl.Series = Edges.closed("right", sketch.head(-1)).number(values)
    return found


def _weigh(rows: pl.DataFrame, sketch: pl.Series) -> Weights:
    """Return the weight at each value of the sketch, and in the interval that it closes: (2, n)."""
    interval = _interval(rows["value"], sketch)
    rows = rows.with_columns(interval=interval)

    def by_interval(part: pl.DataFrame) -> Weights:
        weight = part["weight"].to_numpy() if "weight" in part.columns else None
        return np.bincount(part["interval"].to_numpy(), weight, len(sketch))

    at_value = rows.drop("value").filter(rows["value"] == sketch[interval])
    return np.array([by_interval(at_value), by_interval(rows)])


def _sum(parts: list[Weights]) -> Weights:
    return np.asarray(np.sum(parts, axis=0))


def _list(rows: pl.DataFrame, sketch: pl.Series, intervals: Integers) -> pl.DataFrame:
    """Return the frequency table of the rows in some of the sketch's intervals."""
    kept = rows.filter(_interval(rows["value"], sketch).is_in(intervals.tolist()))
    counted = kept if "weight" in kept.columns else kept.with_columns(weight=pl.lit(1, pl.Int64))
    return _frequencies([counted])


def _refined(coarse: Distribution, listed: pl.DataFrame) -> Distribution:
    """Replace some of a distribution's intervals with all the distinct values in them."""
    interval, weight = _interval(listed["value"], coarse.values), listed["weight"].to_numpy()
    is_kept = ~np.isin(np.arange(len(coarse.values)), interval.to_numpy())
    values = pl.concat([coarse.values.filter(is_kept), listed["value"]])
    order = values.arg_sort().to_numpy()
    at, increments = (
        np.concatenate([own[is_kept], weight])[order]
        for own in (coarse.weight, np.diff(coarse.cumulative, prepend=0))
    )
    return Distribution(values[order], at, increments.cumsum())
