"""A model's own calibration curve: the chance of a positive at each score, over all slices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_binmetrics._diagnosis.tallies import Tally
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.logistic import logit, misses
from polars_binmetrics._reductions.arithmetic import fill_nan

KNOTS = 4
_SMALLEST = 1e-13
_LARGEST_LOG_ODDS = 30.0
# Penalties on the line and on its bends, in units of one observation's log loss.
_LINE_PENALTY, _BEND_PENALTY = 1e-3, 1.0
_STEPS, _LONGEST_STEP, _LAST_STEP = 60, 2.0, 1e-9


@dataclass(frozen=True, eq=False)
class Curve:
    """A line on the logit scale that bends at a few knots."""

    limits: tuple[float, float]
    """Scores are clipped to these."""
    knots: Floats
    coefficients: Floats

    @classmethod
    def straight(cls, limits: tuple[float, float]) -> Curve:
        """That of true probabilities."""
        return cls(limits, np.empty(0), np.array([0.0, 1.0]))

    def fitted(self, whole: Tally) -> Curve:
        used = whole.weight_sum > 0
        if not used.any():
            return self
        x, scale = self.logits(whole)[used], sum(whole.observations) / whole.total
        positives, negatives = whole.positives[used] * scale, whole.negatives[used] * scale
        knots = np.unique(x[len(x) * np.arange(1, KNOTS + 1) // (KNOTS + 1)])
        basis = _basis(x, knots)
        penalty = np.array([_LINE_PENALTY] * 2 + [_BEND_PENALTY] * len(knots))
        coefficients = np.zeros(len(penalty))
        for _ in range(_STEPS):
            miss, variance, _ = misses(basis @ coefficients)
            pull = basis.T @ (positives * miss - negatives * (1 - miss)) - penalty * coefficients
            curvature = (basis.T * variance * (positives + negatives)) @ basis + np.diag(penalty)
            step = np.linalg.lstsq(curvature, pull)[0]
            if (length := np.abs(basis @ step).max()) < _LAST_STEP:
                break
            coefficients += step * min(1, _LONGEST_STEP / length)
        return Curve(self.limits, knots, coefficients)

    def logits(self, tally: Tally) -> Floats:
        """Of each bin's mean score, so that true probabilities fit however a bin is filled."""
        mean = fill_nan(tally.weight_sums["expected"] / tally.weight_sum, 0.5)
        return logit(mean.clip(*self.limits).clip(_SMALLEST, 1 - _SMALLEST))

    def log_odds(self, tally: Tally) -> Floats:
        found = _basis(self.logits(tally), self.knots) @ self.coefficients
        return np.asarray(found.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))


def _basis(x: Floats, knots: Floats) -> Floats:
    return np.stack([np.ones_like(x), x, *(np.maximum(x - knot, 0) for knot in knots)], axis=-1)
