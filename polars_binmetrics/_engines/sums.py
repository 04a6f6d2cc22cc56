"""Each slice's `Summed` terms, for rows that are in memory: all of them, or a batch."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._rows.guards import byte
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.slices import Encoded, Numbering, numbered

_BITS = 8


class Adder:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._checked = [job.checked_rows for job in jobs]
        terms = [job.terms for job in jobs]
        self._names = [list(named) for named in terms]
        each = [
            (job.rows, t) for job, named in zip(jobs, terms, strict=True) for t in named.values()
        ]
        self._terms = [term.per_row(rows).alias(str(i)) for i, (rows, term) in enumerate(each)]
        is_count = np.array([term.is_count(rows) for rows, term in each], np.bool_)
        self._floats, counts = np.flatnonzero(~is_count), np.flatnonzero(is_count)
        self._counts = [counts[at : at + _BITS] for at in range(0, len(counts), _BITS)]

    def __len__(self) -> int:
        return len(self._terms)

    def sums(self, rows: pl.DataFrame, numbering: Numbering) -> Floats:
        """Terms by slices. Fails if the rows hold a bad value."""
        codes = rows.select(r.highest_code.alias(str(i)) for i, r in enumerate(self._checked))
        for checked, code in zip(self._checked, codes.row(0), strict=True):
            checked.guard.raise_for(code)
        patterns = [self._patterns(rows, terms) for terms in self._counts]
        floats, offsets = (
            rows.select(self._terms[i] for i in self._floats),
            numbering.slices.offsets,
        )

        def of_slicing(index: int) -> Floats:
            slices, count = numbering.slice_of_rows(index), int(offsets[index + 1] - offsets[index])
            found = np.zeros((len(self), count))
            for terms, (pattern, holds) in zip(self._counts, patterns, strict=True):
                cells = slices.astype(np.min_scalar_type(count * len(holds)))
                cells *= cells.dtype.type(len(holds))
                cells += pattern
                counted = np.bincount(cells, minlength=count * len(holds))
                found[terms] = (counted.reshape(count, len(holds)) @ holds).T
            if floats.width and count:
                found[self._floats] = _in_row_order(floats, slices, count).to_numpy().T
            return found

        each = in_parallel(of_slicing, range(len(offsets) - 1), pl.thread_pool_size())
        return np.concatenate(each, axis=1)

    def _patterns(self, rows: pl.DataFrame, terms: Integers) -> tuple[Integers, Integers]:
        """Which few combinations of the terms occur, so that one count serves them all.

        Gives each row's combination, and whether each term holds in each.
        """
        bits = (
            pl.when(self._terms[t]).then(byte(1 << i)).otherwise(byte(0))
            for i, t in enumerate(terms)
        )
        packed = rows.select(reduce(pl.Expr.or_, bits)).to_series().to_numpy()
        pattern, found = numbered([Encoded(pl.Series(range(2**_BITS)), packed)], rows.height)
        return pattern, (found >> np.arange(len(terms))) & 1

    def by_job(self, sums: Floats) -> list[dict[str, Floats]]:
        rows = iter(sums)
        return [{name: next(rows) for name in names} for names in self._names]


def _in_row_order(terms: pl.DataFrame, slices: Integers, count: int) -> pl.DataFrame:
    """A plain sum adds floats in whatever order its threads finish; a list's does not."""
    sums = pl.exclude("slice").implode().list.sum()
    if count == 1:
        return terms.select(sums)
    sliced = terms.with_columns(slice=pl.Series(slices)).lazy().group_by("slice").agg(sums)
    return sliced.sort("slice").drop("slice").collect(engine="in-memory")
