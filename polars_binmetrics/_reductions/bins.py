"""Ways to cut scores into bins. Every bin closes on the right."""

from __future__ import annotations

from functools import lru_cache
from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.steps import ScoredSteps
from polars_binmetrics._reductions.arithmetic import or_else
from polars_binmetrics._reductions.swept import Binning
from polars_binmetrics._rows.columns import Column

Strategy = Literal["uniform", "quantile"]
MAX_BINS = 1_000_000
# Running totals of fractional weights carry rounding; without slack a step that sits on a
# quantile would change bins with the row order.
_RANK_SLACK = 1e-12


def checked_bins(bins: object) -> int:
    return _options.whole_number("bins", bins, 1, MAX_BINS)


def calibration_binning(bins: int, strategy: Strategy) -> Binning:
    bins = checked_bins(bins)
    if _options.choice("strategy", strategy, ("uniform", "quantile")) == "uniform":
        return Binning(f"uniform {bins}", lambda steps, dtype: _uniform_index(steps, bins, dtype))
    return Binning(f"quantile {bins}", lambda steps, _: _quantile_index(steps, bins))


@lru_cache(maxsize=8)
def uniform_edges(bins: int, dtype: pl.DataType) -> Floats:
    """The inner edges, rounded as a score of `dtype` is: Float32 0.3 is on an edge."""
    if not dtype.is_float():
        return np.arange(1, bins) / bins
    narrow = str(dtype).lower()
    return np.linspace(0, 1, bins + 1)[1:-1].astype(narrow).astype(np.float64)


def in_uniform_bin(score: Column, bins: int, index: int) -> pl.Expr:
    edges = [-np.inf, *uniform_edges(bins, score.dtype).tolist(), np.inf]
    return score.expr.cast(pl.Float64).is_between(edges[index], edges[index + 1], closed="right")


def keras_binning(num_thresholds: int) -> Binning:
    """The buckets between Keras' thresholds. It multiplies in Float32, so this must too."""

    def index(steps: ScoredSteps, _dtype: pl.DataType) -> Integers:
        scaled = steps.score.astype(np.float32) * np.float32(num_thresholds - 1)
        return np.asarray(np.maximum(np.ceil(scaled) - 1, 0), np.int64)

    return Binning(f"keras {num_thresholds}", index)


def _uniform_index(steps: ScoredSteps, bins: int, dtype: pl.DataType) -> Integers:
    return uniform_edges(bins, dtype).searchsorted(steps.score.astype(np.float64), side="left")


def _quantile_index(steps: ScoredSteps, bins: int) -> Integers:
    """The number of inner edges below each step.

    Edge j is the interpolated score at rank (n - 1) j / bins. It lies below a step exactly when
    that rank is less than the mass below the step, so no edge needs computing.
    """
    below = steps.size - steps.selected
    rank_share = or_else(below / (steps.size - steps.per_step(steps.units)), 0.0)
    return np.asarray(np.ceil((rank_share - _RANK_SLACK) * bins).clip(1, bins) - 1, np.int64)
