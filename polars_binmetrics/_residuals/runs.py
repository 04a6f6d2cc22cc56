"""Add up statistics by bin in every search column, and find the runs of bins that do best."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.threads import row_spans
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.columns import Ordered
from polars_binmetrics._residuals.regions import Condition, Region, SearchSpace, Tried
from polars_binmetrics._study.staged import Staged

_MOST_CELLS_AT_ONCE = 2_000_000

Statistics = Callable[[RowBlock], Floats]
"""It gives the terms to add up, with shape (rows, sums)."""
Merit = Callable[[Floats, Floats, Integers], Floats]
"""It rates runs, given their sums with shape (sums, runs), their `log_tests` and their columns."""


@dataclass(frozen=True, eq=False)
class BinSums:
    """Sums over some rows in each bin of each column."""

    space: SearchSpace
    histogram: Floats
    """Its shape is (bins, sums)."""

    @classmethod
    def within(
        cls,
        parents: Sequence[Region],
        rows: Staged[RowBlock],
        space: SearchSpace,
        terms: Statistics,
    ) -> list[BinSums]:
        """Add up the rows of each parent, all in one pass."""
        found = rows.gather(partial(_histograms, space, terms, parents), added)
        return [cls(space, histogram) for histogram in found]

    @property
    def total(self) -> Floats:
        return np.asarray(self._cumulative[:, self.space.offsets[1]])

    def of(self, low: Integers, high: Integers) -> Floats:
        return np.asarray(self._cumulative.take(high, axis=1) - self._cumulative.take(low, axis=1))

    def best(self, parent: Region, merit: Merit, count: int) -> Iterator[Condition]:
        """Yield the best conditions that can join a parent: a range for each column, or values."""
        space, extra = self.space, self.space.log_tests_within(parent)
        is_open = np.isfinite(extra[space.tried.column])
        columns, low, high, log_tests = Tried._make(part[is_open] for part in space.tried)
        merits = merit(self.of(low, high), log_tests + extra[columns], columns).round(6)
        for _ in range(count):
            if not len(merits) or merits[at := int(merits.argmax())] == -np.inf:
                return
            found = Condition(int(columns[at]), int(low[at]), int(high[at]))
            column = space.columns[found.column]
            merits[columns == found.column if isinstance(column, Ordered) else at] = -np.inf
            is_rough = isinstance(column, Ordered) and column.has_fine_edges
            yield self._refined(found, merit, extra[found.column]) if is_rough else found

    def _refined(self, found: Condition, merit: Merit, extra: float) -> Condition:
        """Move the ends of a two-sided range in turn, among all of its column's edges."""
        index, low, high = found
        column, first = self.space.columns[index], int(self.space.offsets[index])
        assert isinstance(column, Ordered)
        for moves_high in (False, True, False) if first < low < high < first + column.top else ():
            moved = (
                np.arange(low + 1, first + column.top) if moves_high else np.arange(first + 1, high)
            )
            lows, highs = np.broadcast_arrays(*((low, moved) if moves_high else (moved, high)))
            log_tests = column.log_tests(lows - first, highs - first) + extra
            at = merit(self.of(lows, highs), log_tests, 0 * moved + index).round(6).argmax()
            low, high = int(lows[at]), int(highs[at])
        return Condition(index, low, high)

    @cached_property
    def _cumulative(self) -> Floats:
        found = np.zeros((self.histogram.shape[1], len(self.histogram) + 1))
        np.cumsum(self.histogram.T, axis=1, out=found[:, 1:])
        return found


def _histograms(
    space: SearchSpace, terms: Statistics, parents: Sequence[Region], block: RowBlock
) -> Floats:
    """Return an array of shape (parents, bins, sums).

    One product with a sparse indicator matrix fills the histograms of all columns.
    """
    from scipy.sparse import csc_array

    bins, width = int(space.offsets[-1]), len(space.columns)
    spans = row_spans(len(block), max(_MOST_CELLS_AT_ONCE // max(width, 64), 1))
    ones = np.ones((spans[0].stop if spans else 0) * width)
    found = np.zeros((len(parents), bins, terms(block[:0]).shape[1]))
    for span in spans:
        rows = block[span]
        statistics = terms(rows)
        for total, parent in zip(found, parents, strict=True):
            codes, own = rows.codes, statistics
            if parent:
                at = np.flatnonzero(rows.holds(parent))
                codes, own = codes.take(at, axis=0), own.take(at, axis=0)
            starts = np.arange(0, codes.size + 1, width, dtype=np.int32)
            entries = ones[: codes.size], codes.ravel().astype(np.int32), starts
            total += csc_array(entries, shape=(bins, len(codes))) @ own
    return found


def variance_contrast(
    size: Floats, squares: Floats, all_size: Floats, all_squares: Floats, least: Floats | float
) -> tuple[Floats, Floats]:
    """Return the likelihood ratio of two normal variances against one, and their ratio.

    The two are of some rows and of the rest. `least` is added to each.
    """
    parts = (size, squares), (all_size - size, all_squares - squares), (all_size, all_squares)
    inside, outside, whole = (own / count + least for count, own in parts)
    gain = size * np.log(whole / inside) + (all_size - size) * np.log(whole / outside)
    return gain, inside / outside
