"""A model's own calibration curve: the probability of a positive at each score, over all slices."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_binmetrics._diagnosis.histograms import ScoreHistogram
from polars_binmetrics._kernel import newton
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.logistic import logistic_terms, logit
from polars_binmetrics._reductions.arithmetic import fill_nan

KNOTS = 4
_SMALLEST = 1e-13
_LARGEST_LOG_ODDS = 30.0
# Ridge penalties on the line and on the changes of slope, in units of one observation's log loss.
_LINE_PENALTY, _KNOT_PENALTY = 1e-3, 1.0
_MOST_STEPS = 60


@dataclass(frozen=True, eq=False)
class Curve:
    """A linear spline from a score's logit to the log odds of a positive."""

    limits: tuple[float, float]
    """Scores are clipped to these."""
    knots: Floats
    coefficients: Floats

    @classmethod
    def straight(cls, limits: tuple[float, float]) -> Curve:
        """Return the identity, which is the curve of true probabilities."""
        return cls(limits, np.empty(0), np.array([0.0, 1.0]))

    def fitted(self, whole: ScoreHistogram) -> Curve:
        """Fit the spline to a histogram of shape (bins,) by ridge logistic regression."""
        used = whole.weight_sum > 0
        if not used.any():
            return self
        x, scale = self.logits(whole)[used], sum(whole.observations) / whole.total
        positives, negatives = whole.positives[used] * scale, whole.negatives[used] * scale
        knots = np.unique(x[len(x) * np.arange(1, KNOTS + 1) // (KNOTS + 1)])
        penalty = np.array([_LINE_PENALTY] * 2 + [_KNOT_PENALTY] * len(knots))
        objective = _RidgeLogLoss(_basis(x, knots), positives, negatives, penalty)
        # The penalty makes the minimum exist, so the last point serves even if rounding hides it.
        coefficients, _ = newton.minimize(objective, np.zeros((len(penalty), 1)), _MOST_STEPS)
        return Curve(self.limits, knots, coefficients[:, 0])

    def logits(self, histogram: ScoreHistogram) -> Floats:
        """Return the logit of each bin's mean score, which fits however a bin is filled."""
        mean = fill_nan(histogram.sums["expected"] / histogram.weight_sum, 0.5)
        return logit(mean.clip(*self.limits).clip(_SMALLEST, 1 - _SMALLEST))

    def log_odds(self, histogram: ScoreHistogram) -> Floats:
        found = _basis(self.logits(histogram), self.knots) @ self.coefficients
        return np.asarray(found.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))


@dataclass(frozen=True, eq=False)
class _RidgeLogLoss:
    """The objective of one penalized logistic regression on binned rows."""

    basis: Floats
    """Its shape is (bins, coefficients)."""
    positives: Floats
    negatives: Floats
    penalty: Floats

    def newton_step(self, coefficients: Floats) -> newton.NewtonStep:
        basis, beta, weight = self.basis, coefficients[:, 0], self.positives + self.negatives
        log_odds, shrinkage = basis @ beta, self.penalty * beta
        error, variance, positive_loss = logistic_terms(log_odds)
        loss = weight @ positive_loss + self.negatives @ log_odds + shrinkage @ beta / 2
        gradient = shrinkage - basis.T @ (self.positives * error - self.negatives * (1 - error))
        hessian = (basis.T * variance * weight) @ basis + np.diag(self.penalty)
        step = np.asarray(np.linalg.lstsq(hessian, -gradient[:, None])[0], np.float64)
        length = np.abs(basis @ step).max(axis=0)
        return newton.NewtonStep(np.array([loss]), step, length, np.ones(1, np.bool_))

    def restricted(self, wanted: Booleans) -> None:
        return None


def _basis(x: Floats, knots: Floats) -> Floats:
    return np.stack([np.ones_like(x), x, *(np.maximum(x - knot, 0) for knot in knots)], axis=-1)
