"""An aggregation that lists its rows. Its checks and sums are computed from the lists."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import (
    Booleans,
    Floats,
    Integers,
    group_of,
    group_sums,
    offsets_of,
)
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.threads import row_spans
from polars_binmetrics._reductions.callbacks import over_groups
from polars_binmetrics._reductions.samples import id_codes, sample_of
from polars_binmetrics._reductions.sums import Term, listed_sums
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import is_wide
from polars_binmetrics._rows.guards import Problem


@dataclass(frozen=True, eq=False)
class Groups:
    """This holds what the callback knows of the groups."""

    sums: dict[str, Floats]
    scores: Sequence[pl.Series]
    """The kept rows of each listed column, group after group."""
    samples: Sequence[Sample]
    carried: Sequence[pl.Series]

    def cells(self, ids: pl.Series) -> Cells:
        offsets = self.samples[0].offsets
        count = len(offsets) - 1
        return Cells.of(group_of(offsets) if count > 1 else None, count, id_codes(ids))


def listed(
    rows: Rows,
    scores: Sequence[pl.Expr],
    finish: Callable[[Groups], pl.Series],
    dtype: pl.DataType,
    *,
    terms: Mapping[str, Term] = MappingProxyType({}),
    carried: Sequence[pl.Expr] = (),
) -> pl.Expr:
    """List each group's `scores` and labels for `finish`, and fail if they hold a bad value.

    The columns `carried` are listed too, but never ranked. With `terms`, the first of `scores` must
    be the rows' own.
    """
    lists, guard = _Lists(rows), rows.guard
    label = lists.add(rows.label.expr)
    weight = None if rows.weight is None else lists.add(rows.weight)
    ranked, further = list(map(lists.add, scores)), list(map(lists.add, carried))
    on_arrays = {name: term for name, term in terms.items() if term.runs_on_arrays(rows)}
    per_row = {n: lists.add(t.per_row(rows)) for n, t in terms.items() if n not in on_arrays}
    searches = [lists.search_for(problem) for problem in guard.problems]

    def callback(fields: list[pl.Series]) -> pl.Series:
        flat = _Flat.of(fields)
        sums = {name: flat.sums(index) for name, index in per_row.items()}
        flat = lists.present(flat)
        guard.raise_for(guard.first_code(search(flat) for search in searches))
        if weight is not None and flat.columns[weight].min() == 0:
            flat = flat.filter(flat.columns[weight] > 0)
        positive = _positive(flat.columns[label])
        weights = None if weight is None else flat.columns[weight]
        columns = [flat.columns[index] for index in ranked]
        samples = [sample_of(column, positive, weights, flat.offsets) for column in columns]
        sums |= listed_sums(on_arrays, samples[0], rows.dtype, pl.thread_pool_size())
        sums = {name: sums[name] for name in terms}
        return finish(Groups(sums, columns, samples, [flat.columns[i] for i in further]))

    return over_groups(lists.inputs(), callback, dtype)


@dataclass(frozen=True, eq=False)
class _Flat:
    """The listed columns, group after group."""

    offsets: Integers
    columns: list[pl.Series]

    @classmethod
    def of(cls, fields: list[pl.Series]) -> _Flat:
        lengths, *lists = fields
        return cls(offsets_of(lengths.to_numpy()), list(map(_flattened, lists)))

    def filter(self, kept: pl.Series) -> _Flat:
        if kept.all():
            return self
        lengths = group_sums(kept.to_numpy(), self.offsets).astype(np.int64)
        return _Flat(offsets_of(lengths), [column.filter(kept) for column in self.columns])

    def sums(self, index: int) -> Floats:
        return group_sums(self.columns[index].fill_null(strategy="zero").to_numpy(), self.offsets)


class _Lists:
    """The columns to list, each once."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._columns: list[pl.Expr] = []
        self._own = [rows.label.expr, rows.score.expr]
        self._own += [] if rows.weight is None else [rows.weight]
        self._required = list(map(self.add, self._own)) if rows.mask is None else []
        self._mask = None if rows.mask is None else self.add(rows.mask)

    def add(self, column: pl.Expr) -> int:
        """Return the column's position among the lists."""
        if (index := _position(column, self._columns)) is not None:
            return index
        self._columns.append(column)
        return len(self._columns) - 1

    def search_for(self, problem: Problem) -> Callable[[_Flat], bool]:
        """Return a test of whether the problem occurs. Polars marks it in any other column."""
        index = _position(problem.column, self._columns)
        is_wide_score = problem.column is self._rows.score.expr and is_wide(self._rows.dtype)
        if index is None or is_wide_score or _position(problem.column, self._own) is None:
            mask = self.add(problem.where)
            return lambda flat: bool(flat.columns[mask].any())

        def occurs(flat: _Flat) -> bool:
            values = flat.columns[index].to_numpy()
            return any(problem.is_bad(values[span]).any() for span in row_spans(len(values)))

        return occurs

    def inputs(self) -> list[pl.Expr]:
        """Return the groups' lengths, and then the lists."""
        # `when` gives a literal the length of its group, and refuses columns of unequal length.
        columns = [
            column
            if index in self._required or index == self._mask
            else pl.when(self._rows.present).then(column)
            for index, column in enumerate(self._columns)
        ]
        lists = [column.implode() for column in columns]
        # Beside lists, a plain `len` would make Polars build their struct group by group.
        return [lists[0].list.len(), *lists]

    def present(self, flat: _Flat) -> _Flat:
        if self._mask is not None:
            return flat.filter(flat.columns[self._mask].fill_null(False))
        for index in self._required:
            if flat.columns[index].has_nulls():
                flat = flat.filter(flat.columns[index].is_not_null())
        return flat


def _position(column: pl.Expr, columns: Sequence[pl.Expr]) -> int | None:
    return next((index for index, known in enumerate(columns) if known is column), None)


def _flattened(lists: pl.Series) -> pl.Series:
    inner: pl.DataType = lists.dtype.inner  # type: ignore[attr-defined]
    if inner.is_numeric() or inner == pl.Boolean:
        # `explode` runs a query, which takes twenty times as long on few rows.
        return lists.reshape((-1,))
    return lists.explode(empty_as_null=False, keep_nulls=False)


def _positive(labels: pl.Series) -> Booleans:
    """Return labels that were checked to be 0 or 1 as Booleans."""
    values = (labels.fill_null(False) if labels.has_nulls() else labels).to_numpy()
    return values.view(np.bool_) if values.itemsize == 1 else np.asarray(values == 1)
