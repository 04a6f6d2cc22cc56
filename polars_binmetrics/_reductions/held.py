"""Rows that are all in memory. They are listed by slice, or ranked once and then regrouped."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.grouping import Grouping
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._reductions.samples import array_of, id_codes, sample_of
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import expression_key


class HeldRows:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        self._rankings: dict[str, Ranked] = {}
        self._ids: dict[str, Integers] = {}
        self._kept: dict[Rows, Booleans | None] = {}
        self._labels: dict[str, Booleans] = {}
        self._locks: dict[str, threading.Lock] = {}

    def array(self, expr: pl.Expr) -> NDArray[Any]:
        return self.frame.with_columns(expr.alias("array"))["array"].to_numpy()

    def ids(self, ids: pl.Expr) -> Integers:
        if str(ids) not in self._ids:
            self._ids[str(ids)] = id_codes(self.frame.select(ids).to_series())
        return self._ids[str(ids)]

    def kept(self, rows: Rows) -> Booleans | None:
        """Mark the rows that are kept; None if all are."""
        if rows not in self._kept:
            found = self.frame.select(rows.kept.fill_null(False)).to_series()
            self._kept[rows] = None if found.all() else found.to_numpy()
        return self._kept[rows]

    def groups(self, rows: Rows, group_of_row: Integers, count: int) -> Integers:
        """Return each row's group, or `count` if it is not kept."""
        if (kept := self.kept(rows)) is None:
            return group_of_row
        return np.where(kept, group_of_row, np.min_scalar_type(count).type(count))

    def ranked(self, rows: Rows, group_of_row: Integers, count: int, *, numbered: bool) -> Ranked:
        """Rank the kept rows of groups below `count`. Their numbers are positions in the frame."""
        ranking, groups = self._ranking(rows), self.groups(rows, group_of_row, count)
        if count == 1 and not groups.any():
            return ranking
        return ranking.regrouped(groups, count, numbered=numbered)

    def columns(self, rows: Rows) -> tuple[Floats, Booleans, Floats | None]:
        """Return the probabilities, labels and weights of all rows, kept or not."""
        weight = None if rows.weight is None else self.array(rows.weight.fill_null(0.0))
        scores = self.array(rows.probability.fill_null(0.0))
        return scores, self.array(rows.positive.fill_null(False)), weight

    def weights(self, rows: Rows) -> Floats:
        """Return the weights of all rows, with 0 for those that are not kept."""
        return self.array(
            pl.when(rows.kept).then(1.0 if rows.weight is None else rows.weight).otherwise(0.0)
        )

    def listed(self, rows: Rows, group_of_row: Integers, count: int) -> Sample:
        """Return the kept rows of groups below `count`, unsorted within each."""
        return SliceLists(self, lambda: group_of_row, count, 1).sample(rows, 1)

    def sample(self, rows: Rows) -> Sample:
        """Return all rows as one group, with zeros in place of nulls."""
        weight = None if rows.weight is None else self._filled(rows.weight)
        if (key := str(rows.positive)) not in self._labels:
            self._labels[key] = array_of(self._filled(rows.positive))
        return sample_of(self._filled(rows.score.expr), self._labels[key], weight)

    def _filled(self, expr: pl.Expr) -> pl.Series:
        column = self.frame.with_columns(expr.alias("array"))["array"]
        return column.fill_null(strategy="zero") if column.has_nulls() else column

    def is_ranked(self, rows: Rows) -> bool:
        return _key(rows) in self._rankings

    def _ranking(self, rows: Rows) -> Ranked:
        """Rank all rows, once for each score. Those that are not kept may stand anywhere."""
        key = _key(rows)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._rankings:
                self._rankings[key] = self.sample(rows).ranked(pl.thread_pool_size())
            return self._rankings[key]


class SliceLists:
    """Lists the rows of one slicing for any model. Those that keep all rows share the order."""

    def __init__(
        self, held: HeldRows, numbers: Callable[[], Integers], count: int, threads: int
    ) -> None:
        """Hold a slicing of `count` slices, where `numbers` gives each row's."""
        self.held, self._numbers, self.count, self._threads = held, numbers, count, threads
        self._slice_of_row: Integers | None = None
        self._grouping: tuple[Rows | None, Grouping] | None = None
        self._labels: tuple[str, Booleans] | None = None
        self._lock = threading.Lock()

    @property
    def slice_of_row(self) -> Integers:
        # Before Python 3.12, `cached_property` would make the slicings wait for each other.
        if self._slice_of_row is None:
            self._slice_of_row = self._numbers()
        return self._slice_of_row

    def sample(self, rows: Rows, threads: int) -> Sample:
        """Return the kept rows of each slice, unsorted."""
        whole, has_all = self.held.sample(rows), self.held.kept(rows) is None
        if has_all and self.count == 1:
            return whole
        with self._lock:
            key, label = None if has_all else rows, str(rows.positive)
            if self._grouping is None or self._grouping[0] is not key:
                groups = self.held.groups(rows, self.slice_of_row, self.count)
                self._grouping = key, Grouping.of(groups, self.count, self._threads)
                self._labels = None
            grouping = self._grouping[1]
            if self._labels is None or self._labels[0] != label:
                self._labels = label, grouping.listed(whole.positive, self._threads)
            positive = self._labels[1]
        weight, values = (
            None if column is None else grouping.listed(column, threads)
            for column in (whole.weight, whole.values)
        )
        scores = grouping.listed(whole.scores, threads)
        return Sample(scores, positive, weight, grouping.offsets, values)


def _key(rows: Rows) -> str:
    return f"{rows.score.expr} {'' if rows.weight is None else expression_key(rows.weight)}"
