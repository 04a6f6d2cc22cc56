"""Rows that are all in memory. Each score is sorted once, however the rows are then grouped."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._reductions.fitted import grouped_sample
from polars_binmetrics._reductions.samples import id_codes, sample_of
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import expression_key


class HeldRows:
    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame = frame
        self._rankings: dict[str, Ranked] = {}
        self._ids: dict[str, Integers] = {}
        self._kept: dict[Rows, Booleans | None] = {}
        self._locks: dict[str, threading.Lock] = {}

    def array(self, expr: pl.Expr) -> NDArray[Any]:
        return self.frame.with_columns(expr.alias("array"))["array"].to_numpy()

    def ids(self, ids: pl.Expr) -> Integers:
        if str(ids) not in self._ids:
            self._ids[str(ids)] = id_codes(self.frame.select(ids).to_series())
        return self._ids[str(ids)]

    def groups(self, rows: Rows, group_of_row: Integers, count: int) -> Integers:
        """Each row's group, or `count` if it is not kept."""
        if rows not in self._kept:
            found = self.array(rows.kept.fill_null(False))
            self._kept[rows] = None if found.all() else found
        if (kept := self._kept[rows]) is None:
            return group_of_row
        return np.where(kept, group_of_row, np.min_scalar_type(count).type(count))

    def ranked(self, rows: Rows, group_of_row: Integers, count: int, *, numbered: bool) -> Ranked:
        """The kept rows of groups below `count`. Their numbers are positions in the frame."""
        ranking, groups = self._ranking(rows), self.groups(rows, group_of_row, count)
        if count == 1 and not groups.any():
            return ranking
        return ranking.regrouped(groups, count, numbered=numbered)

    def columns(self, rows: Rows) -> tuple[Floats, Booleans, Floats | None]:
        """The probabilities, labels and weights of all rows, kept or not."""
        weight = None if rows.weight is None else self.array(rows.weight.fill_null(0.0))
        scores = self.array(rows.probability.fill_null(0.0))
        return scores, self.array(rows.positive.fill_null(False)), weight

    def listed(self, rows: Rows, group_of_row: Integers, count: int) -> Sample:
        """The kept rows of groups below `count`, unsorted within each."""
        return grouped_sample(*self.columns(rows), self.groups(rows, group_of_row, count), count)

    def _ranking(self, rows: Rows) -> Ranked:
        """Of all rows. Those that are not kept may stand anywhere."""
        score = rows.score.expr
        key = f"{score} {'' if rows.weight is None else expression_key(rows.weight)}"
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._rankings:
                weight = {} if rows.weight is None else {"weight": rows.weight.fill_null(0.0)}
                filled = score.fill_null(strategy="zero")
                found = self.frame.select(
                    score=filled, positive=rows.positive.fill_null(False), **weight
                )
                weights = found["weight"] if weight else None
                sample = sample_of(found["score"], found["positive"].to_numpy(), weights)
                self._rankings[key] = sample.ranked(pl.thread_pool_size())
            return self._rankings[key]
