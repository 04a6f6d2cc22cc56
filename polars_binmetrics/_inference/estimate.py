"""Estimates, intervals and test results, and the formulas that several methods share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.critical_values import COUNT_SLACK, ConfidenceLevel
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import mask_unless

# Variances come from raw moments so that partitions can be merged. A constant then leaves a
# rounding residue of about this relative size in place of 0.
_ROUNDING = 1e-13
# Values that are equal on paper have a standard error of about this, through rounding.
_SMALLEST_SE = 1e-12

Bounds = tuple[Floats, Floats]


class Estimate(NamedTuple):
    """A point estimate with its standard error."""

    value: Floats
    se: Floats
    size: Floats
    """The number of observations behind the value, as its interval counts them."""
    bias: Floats | float = 0.0
    exposure: Floats | float = np.nan
    """The Poisson exposure of a rate: the count of independent events that a value of 1 means."""


class Interval(NamedTuple):
    value: Floats
    se: Floats
    ci_low: Floats
    ci_high: Floats


class Test(NamedTuple):
    """A difference's confidence interval and two-sided test."""

    ci_low: Floats
    ci_high: Floats
    p_value: Floats
    z: Floats
    """The difference in standard errors. It orders findings whose p-values underflow."""

    @classmethod
    def none(cls, like: Floats) -> Test:
        """Return a test whose fields are all NaN."""
        return cls(*[undefined(like)] * 4)

    def under(self, level: ConfidenceLevel) -> Test:
        """Correct the test for the level's design effect, as Rao and Scott (1981) do.

        The z statistic, or the one that the p-value implies if that is smaller, is divided by the
        root of the effect and read on Student's t.
        """
        if level.design_effect is None:
            return self
        effect, df = level.design_effect
        z = np.fmin(np.abs(self.z), tails.normal_z(self.p_value)) / np.sqrt(effect)
        p_value = mask_unless(~np.isnan(self.p_value), tails.t_p_value(z, df))
        is_plain = np.isinf(df) & (effect == 1)
        return self._replace(
            p_value=np.where(is_plain, self.p_value, p_value),
            z=np.where(is_plain, self.z, np.copysign(z, self.z)),
        )


class Moments(NamedTuple):
    """The raw moments of a value x with weight w. q is w^2 for sampling weights, else w."""

    observations: Floats
    weight_sum: Floats
    q: Floats
    qx: Floats
    qxx: Floats

    def variance_of_mean(self, mean: Floats) -> Floats:
        """Return the variance of a weighted mean by Taylor linearisation.

        It is s^2 / n at equal weights, and NaN below two observations.
        """
        deviations = self.qxx - 2 * mean * self.qx + mean * mean * self.q
        deviations = without_residue(deviations, self.qxx)
        count, variance = self.observations, deviations / self.weight_sum / self.weight_sum
        defined = (count >= 2 - COUNT_SLACK) & is_representable(self.q)
        return mask_unless(defined, variance * count / (count - 1))


def undefined(like: Floats) -> Floats:
    return np.full(np.shape(like), np.nan)


def is_representable(squared_weights: Floats) -> Booleans:
    """Return whether a sum of squared weights is clear of both underflow and overflow."""
    return (squared_weights >= 1e-290) & (squared_weights <= 1e305)


def without_residue(variance: Floats, scale: Floats) -> Floats:
    """Return 0 for a variance within the rounding error of raw moments of size `scale`."""
    return np.where(variance > _ROUNDING * scale, variance, 0 * np.abs(variance))


def zero_if_tiny(se: Floats) -> Floats:
    """Return 0 for a standard error that rounding alone explains."""
    return np.where(se < _SMALLEST_SE, 0.0, se)


def nan_if_zero(se: Floats) -> Floats:
    """Mask standard errors of 0, which mean a sample too small to vary and not an exact value."""
    return mask_unless(se > 0, se)


def wald_bounds(
    value: Floats, se: Floats, level: ConfidenceLevel, low: float, high: float
) -> Bounds:
    """Return the Wald interval, value +/- z * se, clipped to [low, high]."""
    margin = level.normal * nan_if_zero(se)
    return (value - margin).clip(low, high), (value + margin).clip(low, high)


def t_bounds(estimate: Estimate, level: ConfidenceLevel) -> Bounds:
    """Return Student's t interval, with `size - 1` degrees of freedom."""
    margin = level.student(estimate.size - 1) * estimate.se
    return estimate.value - margin, estimate.value + margin


def t_test(difference: Estimate, level: ConfidenceLevel) -> Test:
    """Run Student's one-sample t test of a difference against 0.

    It has `size - 1` degrees of freedom, or the design effect's if fewer, and is NaN if se is 0.
    """
    found = difference._replace(se=nan_if_zero(difference.se))
    effect, df = level.design_effect or (1.0, np.inf)
    t = found.value / found.se / np.sqrt(effect)
    p_value = tails.t_p_value(t, np.minimum(found.size - 1, df))
    return Test(*t_bounds(found, level), p_value, t)


def mover_bounds(
    first: tuple[Floats, Bounds], second: tuple[Floats, Bounds], correlation: Floats | float = 0.0
) -> Bounds:
    """Return the MOVER interval of a difference (Zou and Donner 2008), from two (value, bounds).

    Each bound combines the two margins that point its way. On Wilson intervals, this is Newcombe's
    (1998) hybrid score interval.
    """

    def margin(one: Floats, two: Floats) -> Floats:
        return np.sqrt(np.maximum(one * one + two * two - 2 * correlation * one * two, 0.0))

    (value, (low, high)), (other, (other_low, other_high)) = first, second
    return (
        value - other - margin(value - low, other_high - other),
        value - other + margin(high - value, other - other_low),
    )
