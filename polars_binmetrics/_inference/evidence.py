"""The input of a `Method`: each slice's sums and, in memory, its rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Booleans, Integers, group_sums, lengths_of
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._rows.binary import Rows

_MOST_ROWS_REMEMBERED = 30_000_000

Advance = Callable[[float], object]
"""A callback that reports how much more work is done."""


@dataclass(frozen=True, eq=False)
class SlicedRows:
    """Rows held in memory, with the slice of each."""

    held: HeldRows
    slice_of_rows: Callable[[int], Integers]
    """It maps a slicing's number to each row's slice, of shape (n_rows,)."""
    _cells: dict[tuple[int, str], Cells] = field(default_factory=dict)

    def cells(self, slicing: int, count: int, ids: pl.Expr) -> Cells:
        """Group the rows by their slice, among a slicing's `count`, and by their id."""
        key = slicing, str(ids)
        if (found := self._cells.get(key)) is None:
            found = Cells.of(self.slice_of_rows(slicing), count, self.held.ids(ids))
            if len(self._cells) * len(found.of_row) < _MOST_ROWS_REMEMBERED:
                self._cells[key] = found
        return found


@dataclass(frozen=True, eq=False)
class Evidence:
    """One model's rows and sums in all slices, slicing after slicing."""

    rows: Rows
    sums: Sums
    offsets: Integers
    """Where each slicing's slices start."""
    in_memory: SlicedRows | None
    min_per_class: int
    resamples: int
    seed: int
    advance: Advance

    @property
    def sliced(self) -> SlicedRows:
        assert self.in_memory is not None, "work that needs the rows is refused in partitions"
        return self.in_memory

    def slicings(self) -> Iterator[tuple[int, slice]]:
        """Yield each slicing's number, and its span among all slices."""
        return enumerate(slice(*span) for span in pairwise(self.offsets.tolist()))

    def in_whole_slicings(self, chosen: Booleans) -> Booleans:
        """Mark all slices of the slicings that have a chosen slice."""
        return np.repeat(group_sums(chosen, self.offsets) > 0, lengths_of(self.offsets))
