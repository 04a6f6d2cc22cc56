"""Groups within groups: the rows that share both a group and an id."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.packing import Keys, Packing
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._kernel.threads import in_parallel, row_spans, sort_in_parallel


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of a cross of groups and ids. They ascend by group, then by id; some are empty."""

    of_row: Integers
    keys: Integers
    """Each cell's group times `ids`, plus its id."""
    groups: int
    ids: int

    @classmethod
    def of(cls, group_of_row: Integers | None, groups: int, id_of_row: Integers) -> Cells:
        """Cross the groups with ids that count from 0. One group needs no `group_of_row`."""
        ids = int(id_of_row.max(initial=0)) + 1
        keys = id_of_row.astype(np.int64, copy=False)
        if group_of_row is not None and groups > 1:
            keys = keys + group_of_row.astype(np.int64) * ids
        if groups * ids <= len(keys):
            return cls(keys, np.arange(groups * ids), groups, ids)
        distinct, cells = np.unique(keys, return_inverse=True)
        return cls(cells, distinct, groups, ids)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def offsets(self) -> Integers:
        return self.keys.searchsorted(np.arange(self.groups + 1) * self.ids)

    @cached_property
    def group(self) -> Integers:
        return arrays.group_of(self.offsets)

    @cached_property
    def id(self) -> Integers:
        return np.asarray(self.keys - self.group * self.ids)

    def of_rows(self, values: Floats | None) -> Floats:
        """Return each cell's sum of a value of the rows; None counts them."""
        return np.asarray(np.bincount(self.of_row, values, len(self)), np.float64)

    def per_group(self, values: Floats) -> Floats:
        return arrays.group_sums(values, self.offsets)

    def ranked(self, sample: Sample, threads: int) -> Ranked:
        """Rank the rows within their cells, in one sort. The sample's own groups are not read."""
        if not (rows := len(self.of_row)):
            offsets = np.zeros(len(self) + 1, np.int64)
            return Ranked(sample, offsets, sample.positive, None, offsets[:0])
        keys, lowest, highest = Keys.of(sample.scores)
        packing = Packing.of(lowest, highest, len(self), rows, numbered=True)
        packed: Integers = np.empty(rows, packing.dtype)
        dtype, shift = packed.dtype, packing.depth_bits + packing.row_bits + 1

        def pack(part: slice) -> None:
            packing.pack(keys[part], sample.positive[part], part.start, packed[part])
            packed[part] |= self.of_row[part].astype(dtype) << shift

        in_parallel(pack, row_spans(rows), threads)
        sort_in_parallel(packed, threads)
        starts = packed.searchsorted(np.arange(len(self)).astype(dtype) << shift)
        unpacked = packing.unpack(packed, sample.scores, numbered=sample.weight is not None)
        return Ranked(sample, np.append(starts, rows), *unpacked)
