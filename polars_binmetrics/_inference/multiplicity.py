"""Corrections for multiple comparisons."""

from __future__ import annotations

from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats, Integers

Adjustment = Literal["holm", "bh"] | None


def checked_adjustment(method: Adjustment) -> Adjustment:
    return _options.choice("adjust", method, ("holm", "bh", None))


def bonferroni(p_value: Floats | float, n_tests: Floats | Integers | float) -> Floats:
    """Return Bonferroni's adjusted p-values, min(1, n_tests * p). The arguments broadcast."""
    return np.asarray(np.minimum(p_value * n_tests, 1.0))


def bonferroni_alpha(alpha: float, n_tests: float) -> float:
    """Return Bonferroni's level for each of `n_tests` tests or intervals, alpha / n_tests."""
    return alpha / n_tests


def adjusted(p: pl.Expr, method: Adjustment) -> pl.Expr:
    """Return p-values adjusted by Holm's (1979) or Benjamini and Hochberg's (1995) method.

    Nulls are not tests, and stay null.
    """
    if checked_adjustment(method) is None:
        return p
    ascending = p.sort(nulls_last=True)
    n_tests, rank = p.count().cast(pl.Float64), pl.int_range(1, p.len() + 1)
    if method == "holm":
        ordered = (ascending * (n_tests - rank + 1)).cum_max()
    else:
        ordered = (ascending * n_tests / rank).cum_min(reverse=True)
    return ordered.gather(p.rank("ordinal") - 1).clip(upper_bound=1.0)
