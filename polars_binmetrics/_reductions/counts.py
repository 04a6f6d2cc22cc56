"""The four cells of the confusion matrix, as sums."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from polars_binmetrics._reductions.arithmetic import Sums, Value
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Threshold


class Counts(NamedTuple):
    tp: Value
    fp: Value
    fn: Value
    tn: Value

    @property
    def total(self) -> Value:
        return (self.tp + self.fp) + (self.fn + self.tn)

    def shares(self) -> Counts:
        """The cells as shares of the total, whose products cannot overflow."""
        total = self.total
        return Counts(*(cell / total for cell in self))

    def as_output(self, *, weighted: bool) -> dict[str, pl.Expr]:
        dtype = pl.Float64 if weighted else pl.Int64
        return {name: cell.cast(dtype) for name, cell in self._asdict().items()}


def cell_terms(threshold: Threshold, weight_power: int = 1) -> dict[str, Term]:
    """Terms for tp, fp, fn and tn, in that order. None is a difference, so empty cells are 0."""

    def cell(positive: bool, selected: bool) -> Term:
        def holds(rows: Rows) -> pl.Expr:
            selects = threshold.selects(rows.score)
            return (rows.positive if positive else ~rows.positive) & (
                selects if selected else ~selects
            )

        return Term(holds, is_boolean=True, weight_power=weight_power)

    cells = Counts(cell(True, True), cell(False, True), cell(True, False), cell(False, False))
    key = threshold.key
    return {f"{name}^{weight_power}@{key}": term for name, term in cells._asdict().items()}


def read_counts(sums: Sums, terms: dict[str, Term]) -> Counts:
    return Counts(*(sums[name] for name in terms))


def counted(formula: Callable[[Counts], Value], threshold: Threshold) -> Summed:
    """The plan of a formula over the confusion matrix at `threshold`."""
    terms = cell_terms(threshold)

    return Summed(terms, lambda sums: formula(read_counts(sums, terms)), threshold.checks)
