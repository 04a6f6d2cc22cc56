"""What a method is given to work from."""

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
"""Reports that this much more work is done."""


@dataclass(frozen=True, eq=False)
class SlicedRows:
    held: HeldRows
    slice_of_rows: Callable[[int], Integers]
    """From a slicing's number to each row's slice in it."""
    _cells: dict[tuple[int, str], Cells] = field(default_factory=dict)

    def cells(self, slicing: int, count: int, ids: pl.Expr) -> Cells:
        """The rows that share one of a slicing's `count` slices and an id."""
        key = slicing, str(ids)
        if (found := self._cells.get(key)) is None:
            found = Cells.of(self.slice_of_rows(slicing), count, self.held.ids(ids))
            if len(self._cells) * len(found.of_row) < _MOST_ROWS_REMEMBERED:
                self._cells[key] = found
        return found


@dataclass(frozen=True, eq=False)
class Evidence:
    """One model's rows in all slices, slicing after slicing."""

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
        assert self.in_memory is not None, "work that needs the rows is refused in pieces"
        return self.in_memory

    def slicings(self) -> Iterator[tuple[int, slice]]:
        return enumerate(slice(*span) for span in pairwise(self.offsets.tolist()))

    def in_whole_slicings(self, chosen: Booleans) -> Booleans:
        """All slices of the slicings that have a chosen one."""
        return np.repeat(group_sums(chosen, self.offsets) > 0, lengths_of(self.offsets))
