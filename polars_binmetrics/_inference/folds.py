"""Comparing models by their values in cross-validation folds."""

from __future__ import annotations

import numpy as np

from polars_binmetrics._inference.estimate import Estimate, Test, student_test
from polars_binmetrics._inference.level import Level
from polars_binmetrics._kernel.arrays import Booleans, Floats

# Differences that are the same in every fold still vary by about this much.
_ROUNDING = 1e-12


def fold_mean(values: Floats, counts: Booleans) -> Floats:
    """Over the last axis, where a fold `counts`."""
    return np.asarray(np.where(counts, values, 0.0).sum(axis=-1) / counts.sum(axis=-1))


def corrected_test(differences: Floats, counts: Booleans, level: Level) -> Test:
    """Nadeau and Bengio's: folds share training rows, so their mean varies more than it seems.

    Of k folds each tests on one part and trains on k - 1, also where some do not count.
    """
    mean, used = fold_mean(differences, counts), counts.sum(axis=-1).astype(np.float64)
    variance = fold_mean((differences - mean[..., None]) ** 2, counts) * used / (used - 1)
    se = np.sqrt(variance * (1 / used + 1 / np.float64(counts.shape[-1] - 1)))
    return student_test(Estimate(mean, np.where(se < _ROUNDING, 0.0, se), used), level)
