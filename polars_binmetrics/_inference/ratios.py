"""Intervals and tests for the ratio of observed to expected positives, which may be very few."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import (
    Bounds,
    Estimate,
    Test,
    is_representable,
    mover_bounds,
    t_test,
    without_residue,
)
from polars_binmetrics._inference.method import Baseline, Method, Side
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows

# A handful of events says little about their dispersion, so this many Poisson ones are added.
_PRIOR_EVENTS = 2
# Keeps a positive that was scored 0 in a mean whose weights are the scores.
_TINY_SCORE = 1e-100


class EventRatio(Method):
    """Quasi-Poisson inference: positives are a Poisson count, scaled to the variance seen."""

    name = "score"
    variants = ("score",)
    min_design_effect = 1.0

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan, self.sizes.plan, self._products("y", "p", "yp", "pp")]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan]:
        expected = {"baseline's expected": Term(lambda _rows: baseline.rows.probability)}
        crossed = self._products("yr", "pr", "rr", baseline=baseline)
        return [*self.interval_plans(), replace(crossed, terms={**crossed.terms, **expected})]

    def estimate(self, sums: Sums) -> Estimate:
        """Return the ratio, its linearised standard error, and its exposure over the dispersion."""
        value, expected = self.request.value(sums), sums["expected"]
        y, p, yp, pp = (self.product(sums, factors) for factors in ("y", "p", "yp", "pp"))
        # The residual sum of squares of the ratio estimator.
        rss = without_residue(y - 2 * value * yp + value**2 * pp, y)
        if self.sampling.has_unequal_observations:
            rss = mask_unless(is_representable(p), rss)
        typical = fill_nan(y / sums["positive_weight_sum"], p / expected)
        events = sums["positive_weight_sum"] / typical
        dispersion = (rss / typical + _PRIOR_EVENTS * typical) / (events + _PRIOR_EVENTS)
        se, rows = np.sqrt(rss) / expected, self._n_observations(sums)
        return Estimate(value, se, rows, exposure=expected / dispersion)

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        """Return the score interval of a Poisson rate, which keeps a width with no events."""
        value, z2_over_n = estimate.value, level.normal**2 / estimate.exposure
        high = value + z2_over_n / 2 + np.sqrt(z2_over_n * (value + z2_over_n / 4))
        return value * value / high, high

    def product(self, sums: Sums, factors: str) -> Floats:
        """Return the sum of a product of `factors`, weighted as for a variance.

        The factors are the label y, the score p and the baseline's score r.
        """
        return sums[self._key(factors)]

    def row_values(self, rows: Rows, baseline: Baseline | None) -> Sequence[pl.Expr]:
        return [rows.probability, *([baseline.rows.probability] if baseline else [])]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise the ratio estimator, or the difference of two."""
        if not paired:
            score = np.maximum(rows.values[0], _TINY_SCORE)
            return RowTerms(rows.positive / score, rows.weighted(score))
        cells = rows.cells

        def total(values: Floats) -> Floats:
            return cells.per_group(cells.of_rows(rows.weighted(values)))[cells.group][cells.of_row]

        label = rows.positive.astype(np.float64)
        observed, weight_sum = total(label), total(np.ones_like(label))
        own, other = (
            (label - observed / expected * score) * (weight_sum / expected)
            for score in rows.values
            for expected in [total(score)]
        )
        return RowTerms(own - other, rows.weight)

    def _n_observations(self, sums: Sums) -> Floats:
        return self.sizes.rows(sums)

    def _paired_difference(self, sums: Sums, baseline: Baseline) -> Estimate:
        """Estimate the difference of two models' ratios by the delta method.

        A row's influence is `a y - b p + c r`, in the letters of `product`.
        """
        observed, own, other = (
            sums["positive_weight_sum"],
            sums["expected"],
            sums["baseline's expected"],
        )
        a, b, c = 1 / own - 1 / other, observed / own**2, observed / other**2
        y, yp, yr, pp, pr, rr = (self.product(sums, f) for f in ("y", "yp", "yr", "pp", "pr", "rr"))
        squares = a * a * y + b * b * pp + c * c * rr
        variance = squares - 2 * (a * b * yp - a * c * yr + b * c * pr)
        size = self.sizes.information(sums) + 1
        return Estimate(observed * a, np.sqrt(without_residue(variance, squares)), size)

    def _paired_test(
        self, sums: Sums, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run a paired t test of two models' ratios, with the delta method's standard error."""
        return t_test(self._paired_difference(sums, baseline)._replace(value=difference), level)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run the exact conditional test of two Poisson rates (Przyborowski and Wilenski 1940).

        Given both sides' events, how they split is binomial. The interval is MOVER's.
        """
        both = self.estimate({name: own.sums[name] + other.sums[name] for name in self._additive()})
        dispersion = (own.sums["expected"] + other.sums["expected"]) / both.exposure
        ours, theirs = (
            found._replace(exposure=np.minimum(found.exposure, side.sums["expected"] / dispersion))
            for side in (own, other)
            for found in [self.estimate(side.sums)]
        )
        first, second = ours.value * ours.exposure, theirs.value * theirs.exposure
        share = ours.exposure / (ours.exposure + theirs.exposure)
        tail = np.minimum(
            tails.binomial_tail(first, second, share), tails.binomial_tail(second, first, 1 - share)
        )
        gap = ours.value - theirs.value
        z = gap / np.sqrt(both.value * (1 / ours.exposure + 1 / theirs.exposure))
        bounds = mover_bounds(
            (ours.value, self.bounds(ours, level)), (theirs.value, self.bounds(theirs, level))
        )
        # Positives where none were expected have no ratio, but more than any other side's.
        sign = _is_infinite(own) * np.isfinite(theirs.value) - _is_infinite(other) * np.isfinite(
            ours.value
        )
        p_value = np.where(sign, 0.0, mask_unless(~np.isnan(gap), tails.two_sided(tail)))
        return Test(*bounds, p_value, np.where(sign, sign * np.inf, fill_nan(z, gap)))

    def _key(self, factors: str) -> str:
        return f"{factors} w^{self.sampling.power(2)}"

    def _products(self, *products: str, baseline: Baseline | None = None) -> Summed:
        """Plan the sums of cross-products that the ratio estimator's variance needs."""

        def product(factors: str) -> Callable[[Rows], pl.Expr]:
            def value(rows: Rows) -> pl.Expr:
                known = {"y": rows.positive.cast(pl.Float64), "p": rows.probability}
                known |= {"r": baseline.rows.probability} if baseline else {}
                return reduce(pl.Expr.mul, (known[factor] for factor in factors))

            return value

        power = self.sampling.power(2)
        terms = {
            self._key(f): Term(product(f), weight_power=power, is_divisor=True) for f in products
        }
        return Summed(terms, lambda sums: sums)


def _is_infinite(side: Side) -> Floats:
    """Return 1 where a side has positives although all its scores are 0, and else 0."""
    return np.asarray(
        (side.sums["expected"] == 0) & (side.sums["positive_weight_sum"] > 0), np.float64
    )
