"""The columns that a search cuts into regions: each as numbered bins, and the runs that it tries.

A run of bins is [low, high). `log_tests` is the log of the factor by which Bonferroni's correction
counts it. The factors' reciprocals add up to at most 1 over a column's runs, and simple runs have
the small ones (a weighted Bonferroni correction: Genovese, Roeder and Wasserman 2006).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.round_edges import RoundEdges
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._residuals.predicates import (
    Bound,
    Contains,
    Equals,
    InRange,
    IsMissing,
    Predicate,
)
from polars_binmetrics._study.slicings import Key

Runs = tuple[Integers, Integers]
# All pairs of this many edges are tried. The best pair is then moved among the finer edges.
_COARSE_EDGES = 32


class Unordered:
    """A column whose bins are tried one at a time."""

    n_bins: int

    @property
    def n_tried(self) -> int:
        return self.n_bins

    @property
    def runs(self) -> Runs:
        return np.arange(self.n_tried), np.arange(self.n_tried) + 1

    @property
    def coarse_bins(self) -> Integers:
        return np.arange(self.n_bins)

    def log_tests(self, low: Integers, high: Integers) -> Floats:
        return np.full(len(low), np.log(self.n_tried))


class Ordered:
    """A column whose bins are tried in ranges. A last bin holds the rows without a value."""

    roundness: Integers
    shares: tuple[float, float, float, float]
    """The error rate's shares for ranges from an edge on, up to one, between two, and for null."""

    @property
    def top(self) -> int:
        """Return the number of bins of values, which is also the number of the bin for null."""
        return len(self.roundness) + 1

    @property
    def n_bins(self) -> int:
        return self.top + 1

    @cached_property
    def runs(self) -> Runs:
        """Return every one-sided range and single bin, and the ranges between coarse edges."""
        inner, single = np.arange(1, self.top), np.arange(1, self.top + bool(self.shares[3]))
        first, second = (self._coarse[at] for at in np.triu_indices(len(self._coarse), 1))
        low = np.concatenate([inner, 0 * inner, single, first])
        high = np.concatenate([0 * inner + self.top, inner, single + 1, second])
        low, high = np.divmod(np.unique(low * (self.top + 2) + high), self.top + 2)
        return low, high

    @property
    def has_fine_edges(self) -> bool:
        """Return whether `runs` leaves out some two-sided ranges."""
        return len(self.roundness) > _COARSE_EDGES

    @property
    def coarse_bins(self) -> Integers:
        return np.searchsorted(np.append(self._coarse, self.top), np.arange(self.n_bins), "right")

    def log_tests(self, low: Integers, high: Integers) -> Floats:
        onward, up_to, between, null = self.shares
        share = np.where(
            low == self.top,
            null,
            np.where(high == self.top, onward, np.where(low, 2 * between, up_to)),
        )
        return np.asarray(-np.log(share * self._edge_shares[low] * self._edge_shares[high]))

    @cached_property
    def _edge_shares(self) -> Floats:
        """Give each edge a share inverse to the number of edges that are as round or rounder."""
        shares = 1 / np.searchsorted(np.sort(self.roundness), self.roundness, "right")
        return np.concatenate([[1.0], shares / shares.sum(), [1.0, 1.0]])

    @cached_property
    def _coarse(self) -> Integers:
        """Return the bin that opens at the roundest edge of each group of neighbouring edges."""
        count = len(self.roundness)
        groups = np.array_split(np.arange(count), max(min(count, _COARSE_EDGES), 1))
        return np.array([1 + g[self.roundness[g].argmin()] for g in groups if len(g)], np.int64)


@dataclass(eq=False)
class RangeColumn(Ordered):
    """A feature of numbers or times."""

    key: Key
    dtype: pl.DataType
    """The dtype in which it is compared: Int64, a float or a time."""
    edges: RoundEdges
    shares = 0.25, 0.25, 0.4, 0.1

    def __post_init__(self) -> None:
        self.roundness = self.edges.roundness

    def code(self, batch: pl.DataFrame) -> Integers:
        values = batch[self.key.column].cast(self.dtype).to_physical()
        stored = (values if self.dtype.is_float() else values.fill_null(0)).to_numpy()
        found = Edges.closed("left", self.edges.values).number_by_table(stored)
        found[np.isnan(stored) if self.dtype.is_float() else values.is_null().to_numpy()] = self.top
        return found

    def predicate(self, low: int, high: int) -> Predicate:
        if low == self.top:
            return IsMissing(self.dtype.is_float())
        start = None if low == 0 else self._bound(low - 1, is_low=True)
        end = None if high == self.top else self._bound(high - 1, is_low=False)
        if start and end:
            first, last = (bound.value.to_physical()[0] for bound in (start, end))
            if first == last or (self.dtype in (pl.Int64, pl.Date) and last - first == 1):
                return Equals(start.value)
        return InRange(start, end, self.dtype.is_float())

    def _bound(self, edge: int, *, is_low: bool) -> Bound:
        closes = bool(self.edges.closes[edge])
        value: NDArray[Any] = self.edges.values[[edge - closes]]
        return Bound(pl.Series(value).cast(self.dtype), is_low != closes)


@dataclass(eq=False)
class ValueColumn(Unordered):
    """A feature of text, categories or Booleans. A last bin, never tried, holds the rare values."""

    key: Key
    values: pl.Series
    """They are text or Booleans, and may include null."""

    def __post_init__(self) -> None:
        self.n_bins = len(self.values) + 1

    @property
    def n_tried(self) -> int:
        return len(self.values)

    def code(self, batch: pl.DataFrame) -> Integers:
        numbers = pl.Series(np.arange(self.n_tried, dtype=np.uint16))
        values = batch[self.key.column].cast(self.values.dtype)
        return values.replace_strict(self.values, numbers, default=self.n_tried).to_numpy()

    def predicate(self, low: int, high: int) -> Predicate:
        return Equals(self.values[low:high])


@dataclass(eq=False)
class TagColumn(Unordered):
    """One value of a feature of lists, whose bins are: holds it, lacks it, and null."""

    key: Key
    value: pl.Series
    n_bins = 3

    def code(self, batch: pl.DataFrame) -> Integers:
        lacks = ~Contains(self.value).holds(self.key.value)
        return batch.select(lacks.cast(pl.UInt8).fill_null(2)).to_series().to_numpy()

    def predicate(self, low: int, high: int) -> Predicate:
        return IsMissing(is_float=False) if low == 2 else Contains(self.value, is_held=low == 0)


@dataclass(eq=False)
class SliceColumn(Unordered):
    """One slicing of the study, with a bin for each of its slices."""

    slicing: int
    n_bins: int
    n_keys: int


@dataclass(eq=False)
class PeriodColumn(Ordered):
    """The periods that hold rows. Only a range that runs to the last of them is a lasting one."""

    start: pl.Expr
    observed: pl.Series
    shares = 0.7, 0.1, 0.2, 0.0

    def __post_init__(self) -> None:
        self.roundness = np.zeros(len(self.observed) - 1, np.int64)

    def code(self, batch: pl.DataFrame) -> Integers:
        edges = Edges.closed("left", self.observed[1:])
        number = edges.number_by_search(self.start, null=self.top)
        return batch.select(number).to_series().to_numpy()


Feature = RangeColumn | ValueColumn | TagColumn
SearchColumn = Feature | SliceColumn | PeriodColumn
