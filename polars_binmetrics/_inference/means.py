"""Student's t, for a mean loss."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.estimate import (
    Bounds,
    Estimate,
    Moments,
    Test,
    difference_bounds,
    student_bounds,
    student_test,
    unless_zero,
)
from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._inference.method import Baseline, Method, Side
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term, every_row
from polars_binmetrics._rows.binary import AnyRows, Rows
from polars_binmetrics._rows.elementwise import Values


@dataclass(frozen=True, eq=False)
class _Powers:
    """Names and terms for the sums of a per-row loss's powers."""

    name: str
    loss: Term
    sampling: Sampling

    def key(self, order: int, weight_order: int) -> str:
        power = self.sampling.power(weight_order)
        if (order, power) == (1, 1):
            return self.name
        if order == 0:
            return "weight_sum" if power == 1 else f"weight_sum^{power}"
        return f"({self.name})^{order} w^{power}"

    def terms(self, up_to: int) -> dict[str, Term]:
        """For the central moments up to the order `up_to`."""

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
        orders = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2))
        moments = Moments(*(sums[self.key(*order)] for order in orders))
        mean = sums[self.name] / moments.weight_sum
        return Estimate(mean, np.sqrt(moments.variance_of_mean(mean)), moments.observations)


class Student(Method):
    name = "t"
    variants = ("t",)

    def interval_plans(self) -> Sequence[Plan]:
        return [replace(self._plan, terms=self._powers.terms(2))]

    def gap_plans(self) -> Sequence[Plan]:
        return [replace(self._plan, terms=self._powers.terms(3))]

    def paired_plans(self, rival: Baseline) -> Sequence[Plan]:
        return [replace(self._plan, terms=self._changes(rival).terms(2))]

    def estimate(self, sums: Sums) -> Estimate:
        return self._powers.estimate(sums)._replace(value=self.request.value(sums))

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        low, high = map(self.request.entry.finished, student_bounds(estimate, level))
        return low, high

    def row_values(self, rows: Rows, rival: Baseline | None) -> Sequence[pl.Expr]:
        return [(self._changes(rival) if rival else self._powers).loss.value(rows)]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        return RowTerms(rows.values[0], rows.weight)

    def _change(self, sums: Sums, rival: Baseline) -> Estimate:
        return self._changes(rival).estimate(sums)

    def _paired_test(
        self, sums: Sums, rival: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        return student_test(self._change(sums, rival), level)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """The variance and skewness of both sides' losses together, and a gamma tail."""
        powers, both = self._powers, {n: own.sums[n] + other.sums[n] for n in other.sums}
        mean, pooled_se, *_ = powers.estimate(both)
        cubed = [both[powers.key(order, 3)] for order in range(4)]
        third = cubed[3] - 3 * mean * cubed[2] + 3 * mean**2 * cubed[1] - mean**3 * cubed[0]

        def effective_size(sums: Sums) -> Floats:
            return sums["weight_sum"] ** 2 / sums[powers.key(0, 2)]

        # How many times smaller each side is than the two together.
        first, second = (effective_size(both) / effective_size(s.sums) for s in (own, other))
        se = unless_zero(pooled_se) * np.sqrt(first + second)
        skewness = third / both["weight_sum"] ** 3 * (first**2 - second**2) / se**3
        ours, theirs = self.estimate(own.sums), self.estimate(other.sums)
        z = (ours.value - theirs.value) / se
        bounds = difference_bounds(
            (ours.value, self.bounds(ours, level)), (theirs.value, self.bounds(theirs, level))
        )
        return Test(*bounds, tails.skewed_test(z, skewness), z)

    @property
    def _plan(self) -> Summed:
        assert isinstance(self.request.plan, Summed)
        return self.request.plan

    @property
    def _powers(self) -> _Powers:
        """The loss is the plan's first term."""
        return _Powers(*next(iter(self._plan.terms.items())), self.sampling)

    def _changes(self, rival: Baseline) -> _Powers:
        own = self._powers
        change = Term(lambda rows: own.loss.value(rows) - own.loss.value(rival.rows))
        return _Powers(f"change in {own.name}", change, self.sampling)
