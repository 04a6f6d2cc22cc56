"""Bringing the rows of each group together, in their own order."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Booleans, Integers, group_sums, offsets_of
from polars_binmetrics._kernel.threads import in_parallel, row_spans, sort_in_parallel


class Grouping(NamedTuple):
    order: Integers
    """The rows' positions, group after group."""
    offsets: Integers

    @classmethod
    def of(cls, group_of_row: Integers, groups: int, threads: int = 1) -> Grouping:
        """Sort the rows by group, stably. Those whose group is `groups` are left out."""
        rows = len(group_of_row)
        row_bits = rows.bit_length()
        dtype: Any = np.uint32 if groups.bit_length() + row_bits <= 32 else np.uint64
        packed = group_of_row.astype(dtype)
        packed <<= dtype(row_bits)
        for span in row_spans(rows):
            packed[span] |= np.arange(span.start, span.stop, dtype=dtype)
        sort_in_parallel(packed, threads)
        offsets = packed.searchsorted(np.arange(groups + 1, dtype=dtype) << dtype(row_bits))
        packed &= dtype((1 << row_bits) - 1)
        return cls(packed[: offsets[-1]].astype(np.min_scalar_type(rows), copy=False), offsets)

    def listed(self, values: NDArray[Any], threads: int = 1) -> NDArray[Any]:
        """Return the rows' values, group after group."""
        found = np.empty(len(self.order), values.dtype)

        def take(span: slice) -> None:
            # With the default mode, NumPy would write to a buffer first.
            values.take(self.order[span].astype(np.intp), out=found[span], mode="clip")

        in_parallel(take, row_spans(len(found)), threads)
        return found

    def where(self, kept: Booleans) -> Grouping:
        listed = self.listed(kept)
        lengths = group_sums(listed, self.offsets).astype(np.int64)
        return Grouping(self.order[listed], offsets_of(lengths))
