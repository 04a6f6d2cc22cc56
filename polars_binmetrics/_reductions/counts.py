"""The four cells of the confusion matrix, as sums."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import AnyRows, Rows
from polars_binmetrics._rows.elementwise import Values
from polars_binmetrics._rows.thresholds import Threshold


class Counts(NamedTuple):
    """The cells of the confusion matrix, as arrays of one shape."""

    tp: Floats
    fp: Floats
    fn: Floats
    tn: Floats

    @property
    def total(self) -> Floats:
        return (self.tp + self.fp) + (self.fn + self.tn)

    def shares(self) -> Counts:
        """Return the cells as shares of the total, whose products cannot overflow."""
        total = self.total
        return Counts(*(cell / total for cell in self))

    @classmethod
    def at(cls, steps: CumulativeCounts) -> Counts:
        """Return the confusion matrix with each step's score as the threshold."""
        tp, fp = steps.inclusive("tp"), steps.inclusive("fp")
        return cls(tp, fp, steps.total("tp") - tp, steps.total("fp") - fp)


def count_dtype(rows: Rows) -> pl.DataType:
    return pl.Int64() if rows.weight is None else pl.Float64()


def cell_dtypes(rows: Rows) -> dict[str, pl.DataType]:
    return dict.fromkeys(Counts._fields, count_dtype(rows))


def cell_terms(threshold: Threshold, weight_power: int = 1) -> dict[str, Term]:
    """Return terms for tp, fp, fn and tn, in order. None is a difference, so empty cells are 0."""

    def cell(positive: bool, selected: bool) -> Term:
        def holds(rows: AnyRows) -> Values:
            # Both must hold. Unlike `&`, a comparison of Booleans is null if either of them is.
            if selected:
                return threshold.selects(rows) > (rows.negative if positive else rows.positive)
            return threshold.selects(rows) < (rows.positive if positive else rows.negative)

        return Term(holds, True, weight_power, on_arrays=threshold.is_number, keeps_nulls=True)

    cells = (cell(True, True), cell(False, True), cell(True, False), cell(False, False))
    suffix = f"^{weight_power}@{threshold.key}"
    return {name + suffix: term for name, term in zip(Counts._fields, cells, strict=True)}


def read_counts(sums: Sums, terms: dict[str, Term]) -> Counts:
    return Counts(*(sums[name] for name in terms))


def counted(formula: Callable[[Counts], object], threshold: Threshold) -> Summed:
    """Return the plan of a formula over the confusion matrix at `threshold`."""
    terms = cell_terms(threshold)

    return Summed(terms, lambda sums: formula(read_counts(sums, terms)), threshold.checks)
