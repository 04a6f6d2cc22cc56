"""Bringing the rows of each group together, in their own order."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Integers, lengths_of, offsets_of
from polars_binmetrics._kernel.threads import SPAN_ROWS, in_parallel, row_spans


class Grouping(NamedTuple):
    """A stable sort of rows by group, made in two steps that both stay in cache.

    Each span of rows is sorted by itself, and its runs of one group are then copied to their
    places.
    """

    offsets: Integers
    spans: list[slice]
    sources: Integers
    """The rows of each span in sorted order, as positions in that span."""
    targets: Integers
    """Where those rows go."""

    @classmethod
    def of(cls, group_of_row: Integers, groups: int, threads: int = 1) -> Grouping:
        """Sort the rows by group. Those whose group is `groups` are left out."""
        rows, size = len(group_of_row), max(SPAN_ROWS, 8 * groups)
        spans, row_bits = row_spans(rows, size), (size - 1).bit_length()
        dtype: Any = np.uint32 if groups.bit_length() + row_bits <= 32 else np.uint64
        firsts = np.arange(groups + 1, dtype=dtype) << dtype(row_bits)
        sources, targets = (np.empty(rows, np.min_scalar_type(rows)) for _ in range(2))

        def sort(span: slice) -> Integers:
            packed = group_of_row[span].astype(dtype)
            packed <<= dtype(row_bits)
            packed |= np.arange(len(packed), dtype=dtype)
            packed.sort()
            sources[span] = packed & dtype((1 << row_bits) - 1)
            return lengths_of(np.append(packed.searchsorted(firsts), len(packed)))

        counts = np.array(in_parallel(sort, spans, threads), np.int64).reshape(-1, groups + 1)
        offsets = offsets_of(counts.sum(axis=0))[:-1]
        run_targets = offsets + counts.cumsum(axis=0) - counts

        def place(index: int) -> None:
            shifts = (run_targets[index] - offsets_of(counts[index])[:-1]).repeat(counts[index])
            targets[spans[index]] = shifts + np.arange(len(shifts))

        in_parallel(place, range(len(spans)), threads)
        return cls(offsets, spans, sources, targets)

    def listed(self, values: NDArray[Any], threads: int = 1) -> NDArray[Any]:
        """Return the rows' values, group after group."""
        found = np.empty(len(values), values.dtype)

        def copy(span: slice) -> None:
            found[self.targets[span].astype(np.intp)] = values[span].take(self.sources[span])

        in_parallel(copy, self.spans, threads)
        return found[: self.offsets[-1]]
