"""The corrected resampled t test, which compares models over cross-validation folds."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import Estimate, Test, t_test, zero_if_tiny
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, group_sums, lengths_of


class Folds(NamedTuple):
    """Each slice's folds that hold rows, concatenated along the last axis of the values."""

    offsets: Integers
    is_used: Booleans
    """Whether every model has a value in the fold."""
    test_to_training: float
    """A fold's test rows over its training rows: 1 / (k - 1) in k-fold cross-validation."""

    @property
    def n_used(self) -> Floats:
        return group_sums(self.is_used, self.offsets)

    def mean(self, values: Floats) -> Floats:
        """Average over each slice's used folds, from shape (..., n_folds) to (..., n_slices)."""
        return group_sums(np.where(self.is_used, values, 0.0), self.offsets) / self.n_used

    def corrected_test(self, differences: Floats, level: ConfidenceLevel) -> Test:
        """Run Nadeau and Bengio's (2003) corrected resampled t-test.

        Folds share training rows, so their mean varies more than their spread suggests.
        """
        mean, n_used = self.mean(differences), self.n_used
        residuals = differences - mean.repeat(lengths_of(self.offsets), axis=-1)
        variance = self.mean(residuals**2) * n_used / (n_used - 1)
        se = np.sqrt(variance * (1 / n_used + self.test_to_training))
        return t_test(Estimate(mean, zero_if_tiny(se), n_used), level)
