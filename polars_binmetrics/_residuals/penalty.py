"""What a term must remove from the deviance to stay in the model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.multiplicity import bonferroni, bonferroni_alpha
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._residuals.dispersion import Dispersion
from polars_binmetrics._residuals.model import LEAST_RIDGE, RegionTerm

NOISE_TESTS = 100.0
"""A noise coefficient counts as this many tests, about what one more condition does.

So it never takes the place of a condition that explains as much.
"""
# A spline's share of its region's error rate, which leaves the rest to a straight line.
_SPLINE_TESTS, _LINE_TESTS = 4.0, 1.4


@dataclass(frozen=True)
class Penalty:
    """The penalty is the likelihood-ratio test's critical value, after Bonferroni's correction."""

    alpha: float
    min_per_class: int
    has_unequal_weights: bool
    ridge: float = LEAST_RIDGE
    least_error: float = 0.0
    """An error of fewer log odds is not worth a term, however many rows show it."""
    least_of_features: float = 0.0
    """A region of features is not added unless it removes this much deviance."""
    flat: float | None = None
    """For prediction, every term costs this much in place of a test's critical value."""

    def critical(self, term: RegionTerm, log_tests: float, dispersion: Dispersion) -> float:
        if self.flat is not None:
            return dispersion.effect * self.flat
        level = bonferroni_alpha(self.alpha, _n_tests(term, log_tests))
        return dispersion.effect * tails.f_critical(level, term.df, dispersion.df)

    def p_value(
        self, term: RegionTerm, log_tests: float, dispersion: Dispersion, drop: float
    ) -> float:
        """Return the p-value of a drop in deviance, adjusted for every region searched."""
        statistic = np.array(max(drop, 0.0) / dispersion.effect)
        tail = tails.f_tail(statistic, term.df, dispersion.df)
        return float(bonferroni(tail, _n_tests(term, log_tests)))

    def approximate(self, log_tests: Floats) -> Floats:
        """Return the critical value of a straight line for independent rows, where it is exact."""
        if self.flat is not None:
            # Half a test's price for the search still puts simple regions first.
            return self.flat + log_tests
        return np.asarray(2 * (log_tests + np.log(_LINE_TESTS / self.alpha)))

    def negligible(self, information: Floats) -> Floats:
        """Return the deviance of an error of `least_error` in rows with this Fisher information."""
        return information * self.least_error**2

    def has_enough(self, positives: Floats, negatives: Floats, expected: Floats) -> Booleans:
        """Mark regions with `min_per_class` observations of each class, seen or expected."""
        total, least = positives + negatives, max(self.min_per_class, 1) - 1e-6
        fewest = np.minimum(
            np.maximum(positives, expected), np.maximum(negatives, total - expected)
        )
        return np.asarray((fewest >= least) & (total >= 2 * least))


def _n_tests(term: RegionTerm, log_tests: float) -> float:
    shape = _SPLINE_TESTS if term.knots else _LINE_TESTS
    return float(np.exp(log_tests)) * shape * (NOISE_TESTS if term.has_noise else 1.0)
