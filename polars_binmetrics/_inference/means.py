"""Student's t intervals and tests for a mean loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import (
    Bounds,
    Estimate,
    Moments,
    Test,
    mover_bounds,
    nan_if_zero,
    t_bounds,
    t_test,
)
from polars_binmetrics._inference.method import Baseline, Method, Side
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, effective_size
from polars_binmetrics._reductions.sums import Summed, Term, every_row
from polars_binmetrics._rows.binary import AnyRows, Rows
from polars_binmetrics._rows.elementwise import Values


@dataclass(frozen=True, eq=False)
class _LossMoments:
    """The names and terms of the raw moments of a per-row loss."""

    name: str
    loss: Term
    sampling: Sampling

    def key(self, order: int, weight_order: int) -> str:
        """Name the sum of loss^order, times each observation's weight^weight_order."""
        power = self.sampling.power(weight_order)
        if (order, power) == (1, 1):
            return self.name
        if order == 0:
            return "weight_sum" if power == 1 else f"weight_sum^{power}"
        return f"({self.name})^{order} w^{power}"

    def terms(self, up_to: int) -> dict[str, Term]:
        """Return the terms that give the central moments up to the order `up_to`."""

        def raised(rows: AnyRows, order: int) -> Values:
            return self.loss.value(rows) ** order if order > 1 else self.loss.value(rows)

        terms = {}
        for weight_order in range(up_to + 1):
            power = self.sampling.power(weight_order)
            terms[self.key(0, weight_order)] = every_row(power)
            for order in range(1, weight_order + 1):
                term = replace(self.loss, value=partial(raised, order=order), weight_power=power)
                terms[self.key(order, weight_order)] = term
        return terms

    def estimate(self, sums: Sums) -> Estimate:
        """Return the weighted mean loss with its linearised standard error."""
        orders = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2))
        moments = Moments(*(sums[self.key(*order)] for order in orders))
        mean = sums[self.name] / moments.weight_sum
        return Estimate(mean, np.sqrt(moments.variance_of_mean(mean)), moments.observations)


class Student(Method):
    """Student's t method for the mean of a per-row loss."""

    name = "t"
    variants = ("t",)

    def interval_plans(self) -> Sequence[Plan]:
        return [replace(self._plan, terms=self._moments.terms(2))]

    def gap_plans(self) -> Sequence[Plan]:
        return [replace(self._plan, terms=self._moments.terms(3))]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan]:
        return [replace(self._plan, terms=self._loss_differences(baseline).terms(2))]

    def estimate(self, sums: Sums) -> Estimate:
        """Return the weighted mean loss with its standard error, by Taylor linearisation."""
        return self._moments.estimate(sums)._replace(value=self.request.value(sums))

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        """Return Student's t interval, clipped to the metric's range."""
        low, high = map(self.request.entry.finished, t_bounds(estimate, level))
        return low, high

    def row_values(self, rows: Rows, baseline: Baseline | None) -> Sequence[pl.Expr]:
        return [(self._loss_differences(baseline) if baseline else self._moments).loss.value(rows)]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise the mean loss for a cluster-robust variance: the terms are the losses."""
        return RowTerms(rows.values[0], rows.weight)

    def _paired_difference(self, sums: Sums, baseline: Baseline) -> Estimate:
        """Return the mean of the rows' differences in loss, with its standard error."""
        return self._loss_differences(baseline).estimate(sums)

    def _paired_test(
        self, sums: Sums, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run the paired t test on the rows' differences in loss."""
        return t_test(self._paired_difference(sums, baseline), level)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run a pooled two-sample z test, with a gamma tail that allows for skewness.

        The variance and skewness are those of both sides' losses together. The interval is MOVER's.
        """
        moments, both = self._moments, {n: own.sums[n] + other.sums[n] for n in other.sums}
        mean, pooled_se, *_ = moments.estimate(both)
        cubed = [both[moments.key(order, 3)] for order in range(4)]
        third = cubed[3] - 3 * mean * cubed[2] + 3 * mean**2 * cubed[1] - mean**3 * cubed[0]

        def observations_in(sums: Sums) -> Floats:
            return effective_size(sums["weight_sum"], sums[moments.key(0, 2)])

        # How many times smaller each side is than the two together.
        first, second = (observations_in(both) / observations_in(s.sums) for s in (own, other))
        se = nan_if_zero(pooled_se) * np.sqrt(first + second)
        skewness = third / both["weight_sum"] ** 3 * (first**2 - second**2) / se**3
        ours, theirs = self.estimate(own.sums), self.estimate(other.sums)
        z = (ours.value - theirs.value) / se
        bounds = mover_bounds(
            (ours.value, self.bounds(ours, level)), (theirs.value, self.bounds(theirs, level))
        )
        return Test(*bounds, tails.gamma_p_value(z, skewness), z)

    @property
    def _plan(self) -> Summed:
        assert isinstance(self.request.plan, Summed)
        return self.request.plan

    @property
    def _moments(self) -> _LossMoments:
        """Return the moments of the loss, which is the plan's first term."""
        return _LossMoments(*next(iter(self._plan.terms.items())), self.sampling)

    def _loss_differences(self, baseline: Baseline) -> _LossMoments:
        """Return the moments of each row's loss less its loss under the baseline."""
        own = self._moments
        change = Term(lambda rows: own.loss.value(rows) - own.loss.value(baseline.rows))
        return _LossMoments(f"change in {own.name}", change, self.sampling)
