"""Scales on which an estimate near the end of its range is close to normal."""

from __future__ import annotations

from dataclasses import dataclass
from math import isinf

import polars as pl

from polars_binmetrics._inference.estimate import Bounds, Estimate, normal_quantile, unless_zero


@dataclass(frozen=True)
class Scale:
    """Stretches a range over the whole line: a logit if it has two ends, a log if it has one."""

    low: float
    high: float

    def stretch(self, value: pl.Expr) -> pl.Expr:
        if isinf(self.high):
            return (value - self.low).log()
        if isinf(self.low):
            return -(self.high - value).log()
        return ((value - self.low) / (self.high - value)).log()

    def restore(self, stretched: pl.Expr) -> pl.Expr:
        if isinf(self.high):
            return self.low + stretched.exp()
        if isinf(self.low):
            return self.high - (-stretched).exp()
        return self.low + (self.high - self.low) / (1 + (-stretched).exp())

    def slope(self, value: pl.Expr) -> pl.Expr:
        """The derivative of `stretch`, which carries a standard error over."""
        return 1 / (value - self.low) + 1 / (self.high - value)

    def is_inside(self, value: pl.Expr) -> pl.Expr:
        return (value > self.low) & (value < self.high)

    def bounds(self, estimate: Estimate, confidence: float) -> Bounds:
        """The normal interval on this scale; null at either end of the range, or if se is 0."""
        value = pl.when(self.is_inside(estimate.value)).then(estimate.value)
        margin = normal_quantile(confidence) * unless_zero(estimate.se) * self.slope(value)
        centre = self.stretch(value)
        return self.restore(centre - margin), self.restore(centre + margin)
