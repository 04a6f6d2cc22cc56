"""The sweep as a native expression: one sort, then running totals inside a list."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._reductions.binding import field, record
from polars_binmetrics._reductions.keys import score_of_key
from polars_binmetrics._reductions.ranked import ranked_rows
from polars_binmetrics._reductions.steps import Binning, ScoredSteps, Steps, Swept, row_mass
from polars_binmetrics._rows.binary import Rows


def ends_run(value: pl.Expr) -> pl.Expr:
    """Marks the last of each run of equal values."""
    return value.ne_missing(value.shift(-1))


class Sweep(ScoredSteps):
    """Hands out expressions over the steps, then builds a list with just the fields they read.

    So build every expression first, and call `steps` last.
    """

    def __init__(self, rows: Rows) -> None:
        self.dtype = rows.score.dtype
        self.rows = rows
        self._row_score = score_of_key(field("key"), self.dtype)
        self._weight = None if rows.weight is None else field("weight")
        self._running: dict[str, pl.Expr] = {}
        self._stages: list[dict[str, pl.Expr]] = [{}]

    @property
    def score(self) -> pl.Expr:
        self._running["score"] = self._row_score
        return field("score")

    @property
    def unit(self) -> pl.Expr:
        if self._weight is None:
            return pl.lit(1.0)
        self._running["unit"] = self._weight.min().clip(upper_bound=1.0)
        return field("unit")

    def through(self, mass: str) -> pl.Expr:
        added = row_mass(mass, self._row_score, field("positive"), self._weight)
        self._running[mass] = added.cum_sum()
        return field(mass)

    def above(self, mass: str) -> pl.Expr:
        name = f"{mass} above"
        self._stages[0][name] = self.through(mass).shift(fill_value=0.0)
        return field(name)

    def total(self, mass: str) -> pl.Expr:
        return self.through(mass).last()

    def rate(self, mass: str) -> pl.Expr:
        return self.through(mass) / self._total_per_step(mass)

    def rate_above(self, mass: str) -> pl.Expr:
        return self.above(mass) / self._total_per_step(mass)

    def _total_per_step(self, mass: str) -> pl.Expr:
        # Polars 2.0 multiplies by a scalar divisor's reciprocal, and 49 * (1 / 49) is not 1.
        return self.total(mass) + 0.0 * self.through(mass)

    def bind(self, **values: pl.Expr) -> list[pl.Expr]:
        """Compute `values` once per step, after everything bound so far."""
        self._stages.append(values)
        return [field(name) for name in values]

    def binned(self, binning: Binning) -> Bins:
        (index,) = self.bind(**{f"bin {binning.key}": binning.index(self)})
        (last,) = self.bind(**{f"end {binning.key}": ends_run(index)})
        return Bins(self, index, last)

    def steps(self) -> pl.Expr:
        """The list of steps, in which the expressions handed out so far can be evaluated."""
        running = record({**self._running, "last": ends_run(field("key"))})
        steps = ranked_rows(self.rows).list.eval(running).list.filter(field("last"))
        names = list(self._running)
        for stage in filter(None, self._stages):
            steps = steps.list.eval(record({name: field(name) for name in names} | stage))
            names += stage
        return steps


class Bins(Steps):
    """A sweep's steps, merged into its non-empty bins."""

    def __init__(self, sweep: Sweep, index: pl.Expr, last: pl.Expr) -> None:
        self._sweep = sweep
        self._last = last
        self.index = index.filter(last)

    def through(self, mass: str) -> pl.Expr:
        return self._sweep.through(mass).filter(self._last)

    def above(self, mass: str) -> pl.Expr:
        return self.through(mass).shift(fill_value=0.0)

    def total(self, mass: str) -> pl.Expr:
        return self._sweep.total(mass)


def swept_sums(rows: Rows, plans: Sequence[Swept]) -> pl.Expr:
    """A struct of the plans' combined terms, with `positives` and `negatives`."""
    sweep = Sweep(rows)
    binnings = {plan.binning.key: plan.binning for plan in plans if plan.binning}
    bins = {key: sweep.binned(binning) for key, binning in binnings.items()}
    sums = {"positives": sweep.total("tp"), "negatives": sweep.total("fp")}
    for plan in plans:
        sums |= plan.combined(bins[plan.binning.key] if plan.binning else sweep)
    return sweep.steps().list.agg(record(sums))
