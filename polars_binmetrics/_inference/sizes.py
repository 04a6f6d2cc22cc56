"""How many rows stand behind a value, and whether they are enough."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._metrics.entry import Needs
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows


@dataclass(frozen=True)
class _LeftOut(Term):
    """Counts the rows that are not kept, or not usable. One without a weight counts once."""

    def per_row(self, rows: Rows) -> pl.Expr:
        left_out = ~(rows.kept & self.value(rows))
        if rows.weight is None or not self.weight_power:
            return left_out
        return pl.when(left_out).then(rows.weight.fill_null(1.0))


class RowCounts(NamedTuple):
    positives: Floats
    negatives: Floats
    left_out: Floats


@dataclass(frozen=True, eq=False)
class Sizes:
    """The counts of one metric's rows. Frequency weights count as the rows they stand for."""

    plan: Summed
    needs: Needs

    @classmethod
    def of(cls, request: Request, sampling: Sampling) -> Sizes:
        usable, suffix = pl.lit(True), ""
        if request.threshold is not None and isinstance(request.threshold.value, pl.Expr):
            usable, suffix = request.threshold.value.is_not_null(), f"@{request.threshold.key}"
        power = int(sampling.repeats_rows)
        terms = {
            f"positive rows{suffix}": Term(lambda rows: rows.positive & usable, True, power),
            f"negative rows{suffix}": Term(lambda rows: ~rows.positive & usable, True, power),
            f"rows left out{suffix}": _LeftOut(lambda _rows: usable, True, power),
        }
        return cls(Summed(terms, lambda sums: [sums[name] for name in terms]), request.entry.needs)

    def counts(self, sums: Sums) -> RowCounts:
        return RowCounts(*self.plan.formula(sums))

    def too_small(self, sums: Sums, min_per_class: int) -> Booleans:
        positives, negatives, _ = self.counts(sums)
        return self._needed(sums, np.minimum(positives, negatives)) < min_per_class

    def information(self, sums: Sums) -> Floats:
        """A count to which the metric's variance is roughly inverse."""
        positives, negatives, _ = self.counts(sums)
        return self._needed(sums, positives * negatives / (positives + negatives))

    def _needed(self, sums: Sums, both: Floats) -> Floats:
        positives, negatives, _ = self.counts(sums)
        counts: dict[Needs, Floats] = {
            "both": both,
            "positives": positives,
            "negatives": negatives,
            "rows": positives + negatives,
        }
        return counts[self.needs]
