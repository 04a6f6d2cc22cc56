"""What a test of every slice against its other side says."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import fill_nan

# A gap matters if it clears its tolerance by this many standard errors.
_CLEARANCE = 1.645


class Signs(NamedTuple):
    strength: Floats
    """A chi-squared, by which slices compete to explain the same rows."""
    p_value: Floats
    """NaN where there is no test."""
    size: Floats
    """The gap, in a unit that does not grow with the rows."""
    matters: Booleans
    is_worse: Booleans
    """Whether the slice is the side at fault."""
    blame: Floats
    """Decides between the two slices of a column with two values, which are equally strong."""


def share_beyond(gap: Floats, allowance: Floats | float) -> Floats:
    """Return the share of a gap that is left once an allowance in its direction is taken off."""
    return fill_nan(1 - allowance / gap, 0.0).clip(0, 1)


def clears(gap: Floats, z: Floats, tolerance: Floats | float) -> Booleans:
    return np.asarray(np.abs(z) * share_beyond(np.abs(gap), tolerance) > _CLEARANCE)
