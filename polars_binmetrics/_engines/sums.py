"""Each slice's `Summed` terms, for rows that are in memory: all of them, or a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats, Integers, lengths_of
from polars_binmetrics._kernel.threads import in_parallel, row_spans, threads_calling_polars
from polars_binmetrics._reductions.samples import array_of
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._rows.guards import byte
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.slices import Numbering

_BITS = 8
# Short, since all the terms of a block are held at once.
_BLOCK_ROWS = 65_536
# The rows' slice numbers are held for this many slicings at once.
_SLICINGS_AT_ONCE = 16
_SHORTEST_RUN = 1_024


class Adder:
    """Evaluates the terms on blocks of rows, so that none is ever held for all rows.

    The blocks are added in their order, and so the same rows always give the same bits.
    """

    def __init__(self, jobs: Sequence[Job], terms: Sequence[Mapping[str, Term]]) -> None:
        """Prepare to add up `terms`, which has those of each job."""
        self._checked = [job.checked_rows for job in jobs]
        self._names = [list(named) for named in terms]
        each = [(j.rows, t) for j, named in zip(jobs, terms, strict=True) for t in named.values()]
        per_row = [term.per_row(rows) for rows, term in each]
        is_count = np.array([term.is_count(rows) for rows, term in each], np.bool_)
        self._floats, counts = np.flatnonzero(~is_count), np.flatnonzero(is_count)
        self._counts = [counts[at : at + _BITS] for at in range(0, len(counts), _BITS)]
        columns = [
            *(rows.highest_code for rows in self._checked),
            *(_bit_pattern([per_row[index] for index in terms]) for terms in self._counts),
            *(per_row[index].cast(pl.Float64).fill_null(0.0) for index in self._floats),
        ]
        self._columns = [column.alias(str(index)) for index, column in enumerate(columns)]

    def __len__(self) -> int:
        return sum(map(len, self._names))

    def sums(self, rows: pl.DataFrame, numbering: Numbering) -> Floats:
        """Return the sums as terms by slices, and fail if the rows hold a bad value."""
        counts, found = lengths_of(numbering.slices.offsets).tolist(), []
        for first in range(0, len(counts), _SLICINGS_AT_ONCE):
            own = counts[first : first + _SLICINGS_AT_ONCE]
            slicings = [(numbering.slice_of_rows(i), count) for i, count in enumerate(own, first)]
            # A block's sums must stay small beside its rows.
            spans = row_spans(rows.height, max(_BLOCK_ROWS, 4 * sum(own))) or [slice(0, 0)]
            add = partial(self._of_block, rows, slicings)
            codes, sums = zip(*in_parallel(add, spans, threads_calling_polars()), strict=True)
            for checked, code in zip(self._checked, np.max(codes, axis=0).tolist(), strict=True):
                checked.guard.raise_for(code)
            with np.errstate(all="ignore"):
                found.append(reduce(np.add, sums))
        return np.concatenate(found, axis=1)

    def by_job(self, sums: Floats) -> list[dict[str, Floats]]:
        rows = iter(sums)
        return [{name: next(rows) for name in names} for names in self._names]

    def _of_block(
        self, rows: pl.DataFrame, slicings: Sequence[tuple[Integers, int]], span: slice
    ) -> tuple[list[Any], Floats]:
        """Return each job's highest code of a bad value, and the terms by slices."""
        columns = iter(rows[span].select(self._columns).get_columns())
        codes = [next(columns).first() or 0 for _ in self._checked]
        slices = [_BlockSlices(numbers[span], count) for numbers, count in slicings]
        found = np.zeros((len(self), sum(count for _, count in slicings)))
        for terms in self._counts:
            if (bits := array_of(next(columns))).any():
                patterns, holds = _distinct_patterns(bits, len(terms))
                counts = np.concatenate([own.counts(patterns, len(holds)) for own in slices])
                found[terms] = (counts @ holds).T
        for index, column in zip(self._floats, columns, strict=True):
            values = array_of(column)
            found[index] = np.concatenate([own.sums(values) for own in slices])
        return codes, found


class _BlockSlices:
    """The slices of one slicing in a block of rows."""

    def __init__(self, numbers: Integers, count: int) -> None:
        self._numbers, self._count = numbers, count
        self._cells: Integers | None = None

    def counts(self, patterns: Integers, kinds: int) -> Integers:
        """Return how often each pattern occurs, as slices by patterns."""
        cells = self._numbers.astype(np.min_scalar_type(self._count * kinds))
        cells *= cells.dtype.type(kinds)
        cells += patterns
        counts = np.bincount(cells, minlength=self._count * kinds)
        return counts.reshape(self._count, kinds)

    def sums(self, values: Floats) -> Floats:
        if self._count == 1:
            return np.array([values.sum(dtype=np.float64)])
        # `bincount` adds one value at a time. Short runs of rows keep its rounding small.
        run = max(_SHORTEST_RUN, 8 * self._count)
        runs = -(-len(values) // run)
        if self._cells is None:
            self._cells = (np.arange(runs) * self._count).repeat(min(run, len(values)))[
                : len(values)
            ]
            np.add(self._cells, self._numbers, out=self._cells, casting="unsafe")
        sums = np.bincount(self._cells, values, runs * self._count).reshape(runs, self._count)
        return np.asarray(sums.sum(axis=0), np.float64)


def _bit_pattern(terms: Sequence[pl.Expr]) -> pl.Expr:
    """Return up to eight Boolean terms as the bits of a byte, so that one count serves them all."""
    bits = (pl.when(term).then(byte(1 << i)).otherwise(byte(0)) for i, term in enumerate(terms))
    return reduce(pl.Expr.or_, bits)


def _distinct_patterns(patterns: Integers, bits: int) -> tuple[Integers, Integers]:
    """Return each row's number among the patterns that occur, and these as patterns by bits."""
    indices = patterns.astype(np.intp)
    occurs = np.bincount(indices, minlength=2**bits) > 0
    numbers = (occurs.cumsum() - 1).astype(np.uint8).take(indices)
    return numbers, (np.flatnonzero(occurs)[:, None] >> np.arange(bits)) & 1
