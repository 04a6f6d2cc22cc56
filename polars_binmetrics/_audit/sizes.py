"""How many rows stand behind a value, and whether they are enough."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.study import Study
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


@dataclass(frozen=True, eq=False)
class Sizes:
    """The counts of one metric's rows. Frequency weights count as the rows they stand for."""

    plan: Summed
    needs: Needs
    min_per_class: int
    dtype: pl.DataType

    @classmethod
    def of(cls, study: Study, request: Request) -> Sizes:
        usable, suffix = pl.lit(True), ""
        if request.threshold is not None and isinstance(request.threshold.value, pl.Expr):
            usable, suffix = request.threshold.value.is_not_null(), f"@{request.threshold.key}"
        power = int(study.frequency)
        terms = {
            f"positive rows{suffix}": Term(lambda rows: rows.positive & usable, True, power),
            f"negative rows{suffix}": Term(lambda rows: ~rows.positive & usable, True, power),
            f"rows left out{suffix}": _LeftOut(lambda _rows: usable, True, power),
        }
        plan = Summed(terms, lambda sums: [sums[name] for name in terms])
        whole = not study.frequency or study.frame.collect_schema()["weight"].is_integer()
        dtype = pl.Int64() if whole else pl.Float64()
        return cls(plan, request.entry.needs, study.arguments.min_per_class, dtype)

    def columns(self, sums: Sums) -> dict[str, pl.Expr]:
        positives, negatives, left_out = self.plan.formula(sums)
        counts = {"n": positives + negatives, "n_positive": positives, "n_missing": left_out}
        typed = {name: count.cast(self.dtype) for name, count in counts.items()}
        return {**typed, "too_small": self.too_small(sums)}

    def too_small(self, sums: Sums) -> pl.Expr:
        return (
            self._needed(sums, pl.min_horizontal(self.plan.formula(sums)[:2])) < self.min_per_class
        )

    def information(self, sums: Sums) -> pl.Expr:
        """A count to which the metric's variance is roughly inverse."""
        positives, negatives, _ = self.plan.formula(sums)
        return self._needed(sums, positives * negatives / (positives + negatives))

    def _needed(self, sums: Sums, both: pl.Expr) -> pl.Expr:
        positives, negatives, _ = self.plan.formula(sums)
        counts: dict[Needs, pl.Expr] = {
            "both": both,
            "positives": positives,
            "negatives": negatives,
            "rows": positives + negatives,
        }
        return counts[self.needs]
