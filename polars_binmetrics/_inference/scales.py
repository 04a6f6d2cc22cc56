"""Intervals and tests on a scale where an estimate near the end of its range is close to normal."""

from __future__ import annotations

from dataclasses import dataclass
from math import isinf

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.estimate import (
    Bounds,
    Estimate,
    Test,
    difference_bounds,
    undefined,
    unless_zero,
    wald_bounds,
)
from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import mask_unless

# With balanced classes this makes the degrees of freedom the number of rows. A normal tail lets
# through twice as many false findings on average precision.
_DF_PER_SIZE = 4


@dataclass(frozen=True)
class Scale:
    """Stretches a range over the whole line: a logit if it has two ends, a log if it has one.

    A range with no end stays as it is.
    """

    low: float
    high: float

    @property
    def _is_whole_line(self) -> bool:
        return isinf(self.low) and isinf(self.high)

    def stretch(self, value: Floats) -> Floats:
        if self._is_whole_line:
            return value
        if isinf(self.high):
            return np.log(value - self.low)
        if isinf(self.low):
            return -np.log(self.high - value)
        return np.log((value - self.low) / (self.high - value))

    def restore(self, stretched: Floats) -> Floats:
        if self._is_whole_line:
            return stretched
        if isinf(self.high):
            return self.low + np.exp(stretched)
        if isinf(self.low):
            return self.high - np.exp(-stretched)
        return np.asarray(self.low + (self.high - self.low) / (1 + np.exp(-stretched)))

    def slope(self, value: Floats) -> Floats:
        """The derivative of `stretch`, which carries a standard error over."""
        if self._is_whole_line:
            return np.ones_like(value)
        return 1 / (value - self.low) + 1 / (self.high - value)

    def is_inside(self, value: Floats) -> Booleans:
        return (value > self.low) & (value < self.high)

    def widest_se(self, size: Floats) -> Floats:
        """The standard error of a mean of `size` values at the range's two ends, if it has two."""
        width = self.high - self.low
        return undefined(size) if isinf(width) else np.asarray(width / 2 / np.sqrt(size))

    def bounds(self, estimate: Estimate, level: ConfidenceLevel) -> Bounds:
        """The normal interval on this scale; undefined at the range's ends, or if se is 0."""
        value = mask_unless(self.is_inside(estimate.value), estimate.value)
        margin = level.normal * unless_zero(estimate.se) * self.slope(value)
        centre = self.stretch(value)
        return self.restore(centre - margin), self.restore(centre + margin)

    def gap_test(
        self,
        own: Estimate,
        other: Estimate,
        level: ConfidenceLevel,
        largest_z: Floats | float = np.inf,
    ) -> Test:
        """A t test, with the larger of the sides' own variance and their pooled one.

        The gap that small-sample bias alone would make counts as further noise.
        """
        first, second = ((side.se * self.slope(side.value)) ** 2 for side in (own, other))
        per_row = (own.size**2 * first + other.size**2 * second) / (own.size + other.size)
        separate, pooled = first + second, per_row * (1 / own.size + 1 / other.size)
        drift = own.bias * self.slope(own.value) - other.bias * self.slope(other.value)
        variance = np.fmax(separate, pooled) + drift**2
        z = (self.stretch(own.value) - self.stretch(other.value)) / np.sqrt(variance)
        widening = np.sqrt(variance / separate)
        ours, theirs = (
            (side.value, self.bounds(side._replace(se=side.se * widening), level))
            for side in (own, other)
        )
        usual = (*difference_bounds(ours, theirs), z)

        gap, width = own.value - other.value, self.high - self.low
        se = np.hypot(self._cautious_se(own, other), self._cautious_se(other, own))
        cautious = (*wald_bounds(gap, se, level, -width, width), gap / unless_zero(se))
        low, high, z = np.where(self._varies(own) & self._varies(other), usual, cautious)
        z = z.clip(-largest_z, largest_z)
        df = _DF_PER_SIZE * np.fmin(own.size, other.size)
        return Test(low, high, tails.student_test(z, df), z)

    def _varies(self, side: Estimate) -> Booleans:
        return (side.se > 0) & self.is_inside(side.value)

    def _cautious_se(self, side: Estimate, across: Estimate) -> Floats:
        """A side that does not vary says nothing about its spread: assume the worst."""
        borrowed = across.se * np.sqrt(across.size / side.size)
        assumed = mask_unless(~np.isnan(side.se), np.fmax(self.widest_se(side.size), borrowed))
        return np.where(self._varies(side), side.se, assumed)
