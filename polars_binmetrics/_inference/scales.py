"""Wald intervals and t tests on a logit or log scale, where estimates are closer to normal."""

from __future__ import annotations

from dataclasses import dataclass
from math import isinf

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import (
    Bounds,
    Estimate,
    Test,
    mover_bounds,
    nan_if_zero,
    undefined,
    wald_bounds,
)
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import mask_unless

# With balanced classes this makes the degrees of freedom the number of rows. A normal tail lets
# through twice as many false findings on average precision.
_DF_PER_SIZE = 4


@dataclass(frozen=True)
class Scale:
    """The link function that maps a metric's range onto the whole line.

    It is a logit if the range has two ends, a log if it has one, and the identity if it has none.
    """

    low: float
    high: float

    @property
    def _is_whole_line(self) -> bool:
        return isinf(self.low) and isinf(self.high)

    def link(self, value: Floats) -> Floats:
        """Apply the link function: the logit, the log or the identity."""
        if self._is_whole_line:
            return value
        if isinf(self.high):
            return np.log(value - self.low)
        if isinf(self.low):
            return -np.log(self.high - value)
        return np.log((value - self.low) / (self.high - value))

    def inverse(self, transformed: Floats) -> Floats:
        """Apply the inverse of the link function."""
        if self._is_whole_line:
            return transformed
        if isinf(self.high):
            return self.low + np.exp(transformed)
        if isinf(self.low):
            return self.high - np.exp(-transformed)
        return np.asarray(self.low + (self.high - self.low) / (1 + np.exp(-transformed)))

    def derivative(self, value: Floats) -> Floats:
        """Return the derivative of `link`, by which the delta method scales a standard error."""
        if self._is_whole_line:
            return np.ones_like(value)
        return 1 / (value - self.low) + 1 / (self.high - value)

    def is_inside(self, value: Floats) -> Booleans:
        return (value > self.low) & (value < self.high)

    def largest_se(self, size: Floats) -> Floats:
        """Return the largest standard error of a mean of `size` values; NaN if unbounded.

        That is Popoviciu's bound, reached when half the values lie at each end of the range.
        """
        width = self.high - self.low
        return undefined(size) if isinf(width) else np.asarray(width / 2 / np.sqrt(size))

    def bounds(self, estimate: Estimate, level: ConfidenceLevel) -> Bounds:
        """Return the Wald interval on the link scale, transformed back.

        It is NaN at the range's ends, or if se is 0.
        """
        value = mask_unless(self.is_inside(estimate.value), estimate.value)
        margin = level.normal * nan_if_zero(estimate.se) * self.derivative(value)
        centre = self.link(value)
        return self.inverse(centre - margin), self.inverse(centre + margin)

    def gap_test(
        self,
        own: Estimate,
        other: Estimate,
        level: ConfidenceLevel,
        largest_z: Floats | float = np.inf,
    ) -> Test:
        """Run a two-sample t test on the link scale, with a MOVER interval for the gap.

        The variance is the larger of the unpooled and the pooled one, plus the square of the gap
        that small-sample bias alone would make. If a side does not vary, the test is on the
        metric's own scale with conservative standard errors. The statistic is capped at
        `largest_z`.
        """
        first, second = ((side.se * self.derivative(side.value)) ** 2 for side in (own, other))
        per_row = (own.size**2 * first + other.size**2 * second) / (own.size + other.size)
        separate, pooled = first + second, per_row * (1 / own.size + 1 / other.size)
        bias = own.bias * self.derivative(own.value) - other.bias * self.derivative(other.value)
        variance = np.fmax(separate, pooled) + bias**2
        z = (self.link(own.value) - self.link(other.value)) / np.sqrt(variance)
        inflation = np.sqrt(variance / separate)
        ours, theirs = (
            (side.value, self.bounds(side._replace(se=side.se * inflation), level))
            for side in (own, other)
        )
        usual = (*mover_bounds(ours, theirs), z)

        gap, width = own.value - other.value, self.high - self.low
        se = np.hypot(self._conservative_se(own, other), self._conservative_se(other, own))
        conservative = (*wald_bounds(gap, se, level, -width, width), gap / nan_if_zero(se))
        low, high, z = np.where(self._varies(own) & self._varies(other), usual, conservative)
        z = z.clip(-largest_z, largest_z)
        df = _DF_PER_SIZE * np.fmin(own.size, other.size)
        return Test(low, high, tails.t_p_value(z, df), z)

    def _varies(self, side: Estimate) -> Booleans:
        return (side.se > 0) & self.is_inside(side.value)

    def _conservative_se(self, side: Estimate, other: Estimate) -> Floats:
        """Return the side's standard error or, if it does not vary, the worst plausible one.

        That is the larger of `largest_se` and the other side's, scaled to this side's size.
        """
        borrowed = other.se * np.sqrt(other.size / side.size)
        assumed = mask_unless(~np.isnan(side.se), np.fmax(self.largest_se(side.size), borrowed))
        return np.where(self._varies(side), side.se, assumed)
