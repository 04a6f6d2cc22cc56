"""What formulas are made of.

A formula works on arrays, so it serves groups, the steps of a sweep, bootstrap replicates and
merged partitions alike. NaN stands for "undefined" until the last step turns it into null.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from polars_binmetrics._kernel.arrays import Booleans, Floats

Sums = Mapping[str, Floats]
"""A reduction's results by name, with the groups along the last axis."""

_TINY = math.ulp(0.0)


def quotient(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, with NaN and not infinity where the denominator is 0."""
    return numerator / denominator * one_if_any(denominator)


def one_if_any(amount: Floats) -> Floats:
    """Return 1, or NaN where `amount` is 0."""
    return amount / amount


def share_or_zero(part: Floats, whole: Floats) -> Floats:
    """Return `part / whole`, and 0 where both are 0."""
    return part / np.maximum(whole, _TINY)


def finite_log(value: Floats) -> Floats:
    """Return a logarithm that stays finite at 0, for terms whose other factor is 0 there."""
    return np.log(np.maximum(value, _TINY))


def effective_size(weight_sum: Floats, squares: Floats) -> Floats:
    """Return Kish's (1965) effective sample size, the squared sum of weights over `squares`."""
    # Dividing first keeps the square from overflowing.
    return weight_sum / squares * weight_sum


def mask_unless(holds: Booleans, value: Floats) -> Floats:
    """Return `value` where `holds`, and NaN elsewhere."""
    return np.where(holds, value, np.nan)


def fill_nan(value: Floats, fallback: Floats | float) -> Floats:
    """Return `value`, with `fallback` where it is NaN."""
    return np.where(np.isnan(value), fallback, value)
