"""Combine the classes' intervals and tests into those of their macro average.

Arrays have shape (n_classes, n_slices), and are NaN for a class that is left out. The classes share
rows, so their errors are correlated. `inflation` allows for that: it is the variance of their sum
over the sum of their variances.
"""

from __future__ import annotations

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.estimate import Bounds, nan_if_zero
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import fill_nan

# A test's standard error is taken as at most this many times its interval's. An exact test's
# p-value near 1 would imply an endless one.
_MOST_WIDENING = 2.0


def macro_mean(values: Floats) -> Floats:
    """Average over the classes where the metric is defined."""
    return np.asarray(np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0))


def macro_error(values: Floats, errors: Floats, inflation: Floats) -> Floats:
    """Return the error of the mean of `values`. A value without an error does not vary."""
    is_used = ~np.isnan(values)
    squares = np.where(is_used, fill_nan(errors, 0.0) ** 2, 0.0).sum(axis=0)
    return nan_if_zero(np.sqrt(inflation * squares) / is_used.sum(axis=0))


def macro_bounds(values: Floats, low: Floats, high: Floats, inflation: Floats) -> Bounds:
    """Return the MOVER interval of a mean (Zou, Huang and Zhang 2009), from the classes' bounds."""
    mean = macro_mean(values)
    return (
        mean - macro_error(values, values - low, inflation),
        mean + macro_error(values, high - values, inflation),
    )


def macro_test(
    differences: Floats, z: Floats, se: Floats, inflation: Floats
) -> tuple[Floats, Floats]:
    """Run Wald's test of the mean difference, and return its p-value and z.

    Each class has the larger of its interval's standard error `se` and the one that its own test's
    `z` implies, since only the test pools the two sides' variances.
    """
    implied = np.abs(differences / z)
    errors = np.fmax(se, np.fmin(implied, _MOST_WIDENING * se))
    mean_z = macro_mean(differences) / macro_error(differences, errors, inflation)
    return tails.normal_p_value(mean_z), mean_z
