"""Operations that Polars and NumPy spell differently, so that a formula is written once for both.

Arithmetic, comparisons, `&`, `|`, `~`, `abs` and `clip` are spelled alike.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

Values = Any
"""One value a row: an expression, a Series or an array."""


def as_number(holds: Values) -> Values:
    """Return Booleans as 0 and 1. Polars casts them to bytes faster than to floats."""
    return holds.view(np.uint8) if isinstance(holds, np.ndarray) else holds.cast(pl.UInt8)


def is_nan(values: Values) -> Values:
    return np.isnan(values) if isinstance(values, np.ndarray) else values.is_nan()


def log(values: Values) -> Values:
    return np.log(values) if isinstance(values, np.ndarray) else values.log()
