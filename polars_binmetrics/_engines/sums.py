"""Each slice's `Summed` terms, for rows that are in memory: all of them, or a batch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.slices import Numbering


class Adder:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self._guards = [job.guard for job in jobs]
        terms = [job.terms for job in jobs]
        self._names = [list(named) for named in terms]
        each = [
            (job.rows, t) for job, named in zip(jobs, terms, strict=True) for t in named.values()
        ]
        self._per_row = [term.per_row(rows).alias(str(i)) for i, (rows, term) in enumerate(each)]
        counts = {str(i) for i, (rows, term) in enumerate(each) if term.is_count(rows)}
        # A plain sum adds floats in whatever order its threads finish, and a list's in row order.
        self._queries = [
            ("streaming", [pl.col(name).cast(pl.UInt8).sum() for name in sorted(counts)]),
            (
                "in-memory",
                [
                    pl.col(str(i)).implode().list.sum()
                    for i in range(len(each))
                    if str(i) not in counts
                ],
            ),
        ]

    def __len__(self) -> int:
        return len(self._per_row)

    def sums(self, rows: pl.DataFrame, numbering: Numbering) -> Floats:
        """Terms by slices. Fails if the rows hold a bad value."""
        codes = rows.select(g.codes().max().alias(str(i)) for i, g in enumerate(self._guards))
        for guard, code in zip(self._guards, codes.row(0), strict=True):
            guard.raise_for(code)
        terms, offsets = rows.select(self._per_row), numbering.slices.offsets
        found = np.zeros((len(self), offsets[-1]))
        for index, start in enumerate(offsets[:-1].tolist()):
            is_whole = offsets[index + 1] - start == 1
            sliced = terms.with_columns(slice=pl.Series(numbering.slice_of_rows(index))).lazy()
            for engine, sums in self._queries:
                if sums:
                    query = sliced.select(sums) if is_whole else sliced.group_by("slice").agg(sums)
                    added = query.collect(engine=engine)  # type: ignore[call-overload]
                    slices = start + (0 if is_whole else added["slice"].to_numpy().astype(np.int64))
                    for column in added.drop("slice", strict=False):
                        found[int(column.name), slices] = column.to_numpy().reshape(
                            np.shape(slices)
                        )
        return found

    def by_job(self, sums: Floats) -> list[dict[str, Floats]]:
        rows = iter(sums)
        return [{name: next(rows) for name in names} for names in self._names]
