"""Rows with their clusters, as a study or an aggregation holds them, and counts of clusters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._inference.clusters import LeaveOneSliceOut
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.evidence import Evidence, SlicedRows
from polars_binmetrics._inference.sizes import Sizes
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.swept import concat_sums
from polars_binmetrics._rows.binary import Rows


@dataclass(frozen=True, eq=False)
class ClusteredRows:
    """The rows of one slicing. Arrays have shape (n_rows,).

    Score 0 is the model's, and score 1 the baseline's.
    """

    cells: Cells
    """The rows that share a slice and a cluster."""
    positive: Booleans
    weight: Floats | None
    """The weight is 0 for a row that is not kept, and None if all are 1."""
    values: Sequence[NDArray[Any]]
    """The values of the method's `row_values`."""
    by_slice: Callable[[int], Sample | Ranked]
    subgroups: Callable[[], Cells]
    by_subgroup: Callable[[int, Cells], Ranked]
    threads: int
    placements: Floats | None = None
    """DeLong's placement values under score 0, if they are known already."""

    def weighted(self, factor: NDArray[Any]) -> Floats:
        return np.asarray(factor if self.weight is None else factor * self.weight, np.float64)


def each_slicing(
    evidence: Evidence,
    ids: pl.Expr,
    scored: Sequence[Rows],
    values: Sequence[pl.Expr],
    by: pl.Expr | None = None,
) -> Iterator[tuple[slice, ClusteredRows]]:
    """Yield each slicing's span among all slices, and its rows clustered by `ids`."""
    rows = scored[0]

    @cache
    def columns(held: HeldRows) -> tuple[Booleans, Floats | None, list[Floats]]:
        is_plain = rows.weight is None and held.array(rows.kept).all()
        arrays = [held.array(value.cast(pl.Float64).fill_null(0.0)) for value in values]
        positive = held.array(rows.positive.fill_null(False))
        return positive, None if is_plain else held.weights(rows), arrays

    def of_slicing(sliced: SlicedRows) -> ClusteredRows:
        held, slices = sliced.held, sliced.slice_of_rows()
        return ClusteredRows(
            sliced.cells(ids),
            *columns(held),
            lambda score: held.ranked(scored[score], slices, sliced.count, numbered=True),
            lambda: sliced.cells(ids if by is None else by),
            lambda score, cells: held.ranked(
                scored[score], cells.of_row, len(cells), numbered=False
            ),
            pl.thread_pool_size(),
        )

    for slicing, span in evidence.slicings():
        yield span, of_slicing(evidence.sliced(slicing))


def cluster_counts(
    evidence: Evidence,
    ids: pl.Expr,
    sizes: Sizes,
    others: ReferenceGroups | None = None,
    counts: Booleans | bool = True,
) -> Sums:
    """Count the clusters that hold each kind of row, in each slice or in its reference group.

    Given `others`, only the slices where `counts` is true add to a reference group.
    """
    rows = evidence.rows

    @cache
    def kinds(held: HeldRows) -> dict[str, Floats]:
        return {
            name: held.array((rows.kept & holds).fill_null(False))
            for name, holds in sizes.cluster_kinds(rows).items()
        }

    def counted(cells: Cells, holds: Floats, span: slice) -> Floats:
        present = np.sign(cells.of_rows(holds))
        if others is None:
            return cells.per_group(present)
        local = others.within(span)
        present *= np.broadcast_to(counts, others.partners.shape)[span][cells.group]
        (in_rest,) = LeaveOneSliceOut(cells, local, present).sums(lambda slices: [np.sign(slices)])
        return np.where(local.is_rest, in_rest.round(), local.added(cells.per_group(present)))

    return concat_sums(
        {
            name: counted(sliced.cells(ids), holds, span)
            for name, holds in kinds(sliced.held).items()
        }
        for slicing, span in evidence.slicings()
        for sliced in [evidence.sliced(slicing)]
    )
