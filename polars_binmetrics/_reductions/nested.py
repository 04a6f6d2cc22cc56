"""A mean, over the subgroups that a column names, of a value that ranks each one's rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Ranked
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Check
from polars_binmetrics._rows.columns import expression_key
from polars_binmetrics._rows.ids import null_id_problem


@dataclass(frozen=True, eq=False)
class Nested:
    """A weighted mean of a ranking metric over the subgroups where it is defined."""

    name: str
    by: pl.Expr
    inner: Swept
    weight: Callable[[Sums], Floats]
    """Of a subgroup, from its sums."""

    @cached_property
    def key(self) -> str:
        return f"{self.name} by {expression_key(self.by)}"

    @property
    def checks(self) -> tuple[Check, ...]:
        return (lambda _rows: null_id_problem("by", self.by),)

    def formula(self, sums: Sums) -> Floats:
        return self.sum(sums, "wx") / self.sum(sums, "w")

    def sum(self, sums: Sums, name: str) -> Floats:
        """Return a sum over the subgroups of a product of weight w and value x; `n` counts them."""
        return sums[f"{self.key} {name}"]

    def subgroups(self, ranked: Ranked, threads: int) -> tuple[Floats, Floats, Floats]:
        """Return each subgroup's value, weight in the mean, and sum of row weights."""
        sums = Sweep([self.inner], pl.Float64()).sums(ranked, threads)
        value = self.inner.formula(sums)
        counts = ~np.isnan(value)
        weight = np.where(counts, self.weight(sums), 0.0)
        return np.where(counts, value, 0.0), weight, sums["positives"] + sums["negatives"]

    def sums(self, cells: Cells, ranked: Ranked, threads: int) -> Sums:
        """Return each group's sums for the mean and its variance, given rows ranked in `cells`."""
        x, w, weight_sum = self.subgroups(ranked, threads)
        whole = cells.per_group(w)
        # As shares, squared weights cannot overflow.
        q = np.nan_to_num(w / whole[cells.group]) ** 2
        terms = {
            "n": np.sign(w),
            "weight_sum": weight_sum,
            "wx": w * x,
            "q": q,
            "qx": q * x,
            "qxx": q * x * x,
        }
        sums = {name: cells.per_group(values) for name, values in terms.items()} | {"w": whole}
        return {f"{self.key} {name}": values for name, values in sums.items()}
