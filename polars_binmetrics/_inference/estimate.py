"""What every closed-form interval shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

import polars as pl

from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.summary import Plan

# Variances come from raw moments so that pieces can be merged. A constant then leaves a
# rounding residue of about this relative size in place of 0.
_ROUNDING = 1e-13

# Fractional weights that add up to a whole number may fall short of it, in some row orders.
COUNT_SLACK = 1e-9

Bounds = tuple[pl.Expr, pl.Expr]


def is_representable(squared_weights: pl.Expr) -> pl.Expr:
    """Whether a sum of squared weights is clear of both underflow and overflow."""
    return squared_weights.is_between(1e-290, 1e305)


class Estimate(NamedTuple):
    value: pl.Expr
    se: pl.Expr
    size: pl.Expr
    """The number of observations behind the value, as its interval counts them."""

    @classmethod
    def named(cls, find: Callable[[str], pl.Expr]) -> Estimate:
        """The estimate held in columns or fields called `value`, `se` and `size`."""
        return cls(*map(find, cls._fields))


@dataclass(frozen=True, eq=False)
class ClosedForm:
    """How to get a metric's interval from sums."""

    method: str
    plan: Plan
    estimate: Callable[[Sums], Estimate]
    bounds: Callable[[Estimate, float], Bounds]


class Moments(NamedTuple):
    """Sums of a per-row value x with weight w, where q is w^2 for sampling weights, else w."""

    count: pl.Expr  # type: ignore[assignment]
    mass: pl.Expr
    q: pl.Expr
    qx: pl.Expr
    qxx: pl.Expr

    def squared_deviations(self, mean: pl.Expr) -> pl.Expr:
        deviations = self.qxx - 2 * mean * self.qx + mean * mean * self.q
        return pl.when(deviations > _ROUNDING * self.qxx).then(deviations).otherwise(0 * deviations)

    def variance_of_mean(self, mean: pl.Expr) -> pl.Expr:
        """The linearised variance, which is s^2 / n at equal weights; null below two rows."""
        variance = self.squared_deviations(mean) / self.mass / self.mass
        defined = (self.count >= 2 - COUNT_SLACK) & is_representable(self.q)
        return pl.when(defined).then(variance * self.count / (self.count - 1)).fill_nan(None)


def normal_quantile(confidence: float) -> float:
    """The half-width of a two-sided interval, in standard errors."""
    return -NormalDist().inv_cdf((1 - confidence) / 2)


def normal_p_value(z: pl.Expr) -> pl.Expr:
    return (z.abs() / sqrt(2)).erfc()


def unless_zero(se: pl.Expr) -> pl.Expr:
    """A standard error of 0 says that the sample is too small to vary, not that it is exact."""
    return pl.when(se > 0).then(se)


def wald_bounds(value: pl.Expr, se: pl.Expr, confidence: float, low: float, high: float) -> Bounds:
    margin = normal_quantile(confidence) * unless_zero(se)
    return (value - margin).clip(low, high), (value + margin).clip(low, high)
