"""What intervals and tests are made of."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.level import COUNT_SLACK, ConfidenceLevel
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import mask_unless

# Variances come from raw moments so that pieces can be merged. A constant then leaves a
# rounding residue of about this relative size in place of 0.
_ROUNDING = 1e-13

Bounds = tuple[Floats, Floats]


class Estimate(NamedTuple):
    value: Floats
    se: Floats
    size: Floats
    """The number of observations behind the value, as its interval counts them."""
    bias: Floats | float = 0.0
    exposure: Floats | float = np.nan
    """For a rate of events: how many independent ones a value of 1 would be."""


class Interval(NamedTuple):
    value: Floats
    se: Floats
    ci_low: Floats
    ci_high: Floats


class Test(NamedTuple):
    """Of a difference."""

    ci_low: Floats
    ci_high: Floats
    p_value: Floats
    z: Floats
    """The difference in standard errors. It orders findings whose p-values underflow."""

    @classmethod
    def none(cls, like: Floats) -> Test:
        return cls(*[undefined(like)] * 4)

    def under(self, level: ConfidenceLevel) -> Test:
        """The evidence that is left once the level's dependence is allowed for."""
        if level.dependence is None:
            return self
        effect, df = level.dependence
        z = np.fmin(np.abs(self.z), tails.normal_z(self.p_value)) / np.sqrt(effect)
        p_value = mask_unless(~np.isnan(self.p_value), tails.student_test(z, df))
        return self._replace(p_value=p_value, z=np.copysign(z, self.z))


class Moments(NamedTuple):
    """Sums of a per-row value x with weight w, where q is w^2 for sampling weights, else w."""

    observations: Floats
    weight_sum: Floats
    q: Floats
    qx: Floats
    qxx: Floats

    def variance_of_mean(self, mean: Floats) -> Floats:
        """The linearised variance, which is s^2 / n at equal weights; undefined below two rows."""
        deviations = self.qxx - 2 * mean * self.qx + mean * mean * self.q
        deviations = np.where(deviations > _ROUNDING * self.qxx, deviations, 0 * deviations)
        count, variance = self.observations, np.abs(deviations) / self.weight_sum / self.weight_sum
        defined = (count >= 2 - COUNT_SLACK) & is_representable(self.q)
        return mask_unless(defined, variance * count / (count - 1))


def undefined(like: Floats) -> Floats:
    return np.full(np.shape(like), np.nan)


def is_representable(squared_weights: Floats) -> Booleans:
    """Whether a sum of squared weights is clear of both underflow and overflow."""
    return (squared_weights >= 1e-290) & (squared_weights <= 1e305)


def unless_zero(se: Floats) -> Floats:
    """A standard error of 0 says that the sample is too small to vary, not that it is exact."""
    return mask_unless(se > 0, se)


def wald_bounds(
    value: Floats, se: Floats, level: ConfidenceLevel, low: float, high: float
) -> Bounds:
    margin = level.normal * unless_zero(se)
    return (value - margin).clip(low, high), (value + margin).clip(low, high)


def student_bounds(estimate: Estimate, level: ConfidenceLevel) -> Bounds:
    margin = level.student(estimate.size - 1) * estimate.se
    return estimate.value - margin, estimate.value + margin


def student_test(difference: Estimate, level: ConfidenceLevel) -> Test:
    """With `size - 1` degrees of freedom, or the level's if fewer; undefined if se is 0."""
    found = difference._replace(se=unless_zero(difference.se))
    effect, df = level.dependence or (1.0, np.inf)
    t = found.value / found.se / np.sqrt(effect)
    p_value = tails.student_test(t, np.minimum(found.size - 1, df))
    return Test(*student_bounds(found, level), p_value, t)


def difference_bounds(
    first: tuple[Floats, Bounds], second: tuple[Floats, Bounds], correlation: Floats | float = 0.0
) -> Bounds:
    """Each bound from the two margins that point its way. On Wilson intervals, Newcombe's."""

    def margin(one: Floats, two: Floats) -> Floats:
        return np.sqrt(np.maximum(one * one + two * two - 2 * correlation * one * two, 0.0))

    (value, (low, high)), (other, (other_low, other_high)) = first, second
    return (
        value - other - margin(value - low, other_high - other),
        value - other + margin(high - value, other - other_low),
    )
