"""Comparing models by their values in cross-validation folds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.estimate import Estimate, Test, student_test
from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, group_sums, lengths_of

# Differences that are the same in every fold still vary by about this much.
_ROUNDING = 1e-12


class Folds(NamedTuple):
    """Each slice's folds that hold rows, end to end along the last axis of the values."""

    offsets: Integers
    counts: Booleans
    """Whether every model has a value in the fold."""
    test_to_training: float
    """A fold's test rows over its training rows: 1 / (k - 1) in k-fold cross-validation."""

    @property
    def used(self) -> Floats:
        return group_sums(self.counts, self.offsets)

    def mean(self, values: Floats) -> Floats:
        return group_sums(np.where(self.counts, values, 0.0), self.offsets) / self.used

    def corrected_test(self, differences: Floats, level: ConfidenceLevel) -> Test:
        """Run Nadeau and Bengio's (2003) corrected resampled t-test.

        Folds share training rows, so their mean varies more than their spread suggests.
        """
        mean, used = self.mean(differences), self.used
        residuals = differences - mean.repeat(lengths_of(self.offsets), axis=-1)
        variance = self.mean(residuals**2) * used / (used - 1)
        se = np.sqrt(variance * (1 / used + self.test_to_training))
        return student_test(Estimate(mean, np.where(se < _ROUNDING, 0.0, se), used), level)
