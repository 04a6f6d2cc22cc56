"""Weighted sums of a per-row value. They stream, and partitions merge by addition."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.sweep import row_sums
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._rows.binary import AnyRows, Check, RowArrays, Rows
from polars_binmetrics._rows.elementwise import Values
from polars_binmetrics._rows.guards import byte


@dataclass(frozen=True)
class Term:
    """The sum of `value` times the weight to the power `weight_power`, over the kept rows."""

    value: Callable[[Any], Values]
    is_boolean: bool = False
    weight_power: int = 1
    is_divisor: bool = False
    on_arrays: bool = False
    """Whether `value` takes `RowArrays` as well as `Rows`. It then reads no other column."""
    keeps_nulls: bool = False
    """Whether `value` is null wherever the score or the label is, and so needs no mask for them."""

    def runs_on_arrays(self, rows: Rows) -> bool:
        """Tell whether NumPy gives Polars' result. They round a Float16 threshold differently."""
        return self.on_arrays and isinstance(rows.dtype, pl.Float32 | pl.Float64)

    def of_arrays(self, rows: RowArrays) -> NDArray[Any]:
        """Return what each row adds, as `per_row` does."""
        value: NDArray[Any] = self.value(rows)
        weight = self._weight(rows)
        if weight is None:
            return value
        # A power of a weight may be infinite, and 0 times that is NaN.
        return np.where(value, weight, 0.0) if self.is_boolean else value * weight

    def _weight(self, rows: AnyRows) -> Values:
        if rows.weight is None or not self.weight_power:
            return None
        return rows.weight if self.weight_power == 1 else rows.weight**self.weight_power

    def per_row(self, rows: Rows) -> pl.Expr:
        """Return what each row adds; null or false where it adds nothing."""
        value: pl.Expr = self.value(rows)
        if self.keeps_nulls and rows.mask is None and rows.weight is None:
            return value
        weight = self._weight(rows)
        if not self.is_boolean:
            return pl.when(rows.kept).then(value if weight is None else value * weight)
        counted = rows.kept & value
        return counted if weight is None else pl.when(counted).then(weight)

    def is_count(self, rows: Rows) -> bool:
        return self.is_boolean and (rows.weight is None or not self.weight_power)

    def total(self, rows: Rows) -> pl.Expr:
        """Return the aggregation of the term's sum, as Float64."""
        per_row = self.per_row(rows)
        if self.is_count(rows):
            # A Boolean sum is UInt32, and would wrap; a UInt8 sum is Int64.
            return _bytes(per_row).sum().cast(pl.Float64)
        if rows.weight is None and not self.is_divisor:
            return per_row.sum()
        # Over overlapping windows Polars slides a sum, which leaves a residue in place of 0.
        return pl.when((per_row != 0).any()).then(per_row.sum()).otherwise(0.0)

    def mean(self, rows: Rows) -> pl.Expr:
        """Return the unweighted total over a divisor that a plan's terms of one kind share."""
        per_row = self.per_row(rows)
        return (_bytes(per_row) if self.is_boolean else per_row).mean()


def listed_sums(
    terms: Mapping[str, Term], sample: Sample, dtype: pl.DataType, threads: int
) -> dict[str, Floats]:
    """Return each group's sums of terms that run on arrays. `dtype` is the score's."""

    def values(span: slice) -> Iterator[NDArray[Any]]:
        weight = None if sample.weight is None else sample.weight[span]
        rows = RowArrays(sample.scores[span], dtype, sample.positive[span], weight)
        return (term.of_arrays(rows) for term in terms.values())

    return dict(zip(terms, row_sums(values, sample.offsets, threads), strict=True)) if terms else {}


def _bytes(holds: pl.Expr) -> pl.Expr:
    # Faster than a cast.
    return pl.when(holds).then(byte(1)).otherwise(byte(0))


@dataclass(frozen=True, eq=False)
class Summed:
    """A formula over sums. Plans share the terms of equal name."""

    terms: Mapping[str, Term]
    formula: Callable[[Sums], Any]
    checks: tuple[Check, ...] = ()
    of_means: Summed | None = None
    """The same value from the `Term.mean`s of unweighted rows.

    Beside a sort Polars runs each aggregate as a pass of its own, and a mean is a cheaper one: it
    counts as it goes, and reads bytes as bytes where a sum first widens them.
    """


def _present(rows: AnyRows) -> Values:
    return rows.present


def every_row(weight_power: int = 1) -> Term:
    return Term(_present, True, weight_power, on_arrays=True)


WEIGHT_SUM = {"weight_sum": every_row()}
POSITIVE_WEIGHT_SUM = {
    "positive_weight_sum": Term(lambda rows: rows.positive, True, on_arrays=True)
}
NEGATIVE_WEIGHT_SUM = {
    "negative_weight_sum": Term(lambda rows: rows.negative, True, on_arrays=True)
}
