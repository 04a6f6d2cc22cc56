"""The input of a `Method`: each slice's sums and, in memory, its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Booleans, Integers, group_sums, lengths_of
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Ranked
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._rows.binary import Rows

_MOST_ROWS_REMEMBERED = 30_000_000

Advance = Callable[[float], object]
"""A callback that reports how much more work is done."""


@dataclass(frozen=True, eq=False)
class SlicedRows:
    """One slicing's rows, held in memory, with the slice of each."""

    held: HeldRows
    slice_of_rows: Callable[[], Integers]
    """It computes each row's slice, of shape (n_rows,)."""
    count: int
    """The number of slices."""
    remembered: dict[tuple[int, str], Cells]
    """The slicings of the same rows share this cache."""

    def ranked(self, rows: Rows) -> Ranked:
        return self.held.ranked(rows, self.slice_of_rows(), self.count, numbered=True)

    def cells(self, ids: pl.Expr) -> Cells:
        """Group the rows by their slice and by their id."""
        key = id(self), str(ids)
        if (found := self.remembered.get(key)) is None:
            found = Cells.of(self.slice_of_rows(), self.count, self.held.ids(ids))
            if len(self.remembered) * len(found.of_row) < _MOST_ROWS_REMEMBERED:
                self.remembered[key] = found
        return found


@dataclass(frozen=True, eq=False)
class Evidence:
    """This holds one model's rows and sums in all slices, slicing after slicing."""

    rows: Rows
    sums: Sums
    offsets: Integers
    """Where each slicing's slices start."""
    in_memory: Sequence[SlicedRows] | None
    min_per_class: int
    resamples: int
    seed: int
    advance: Advance

    def sliced(self, slicing: int) -> SlicedRows:
        assert self.in_memory is not None, "work that needs the rows is refused in partitions"
        return self.in_memory[slicing]

    def slicings(self) -> Iterator[tuple[int, slice]]:
        """Yield each slicing's number, and its span among all slices."""
        return enumerate(slice(*span) for span in pairwise(self.offsets.tolist()))

    def in_whole_slicings(self, chosen: Booleans) -> Booleans:
        """Mark all slices of the slicings that have a chosen slice."""
        return np.repeat(group_sums(chosen, self.offsets) > 0, lengths_of(self.offsets))
