"""Ways to cut scores into bins. Every bin closes on the right."""

from __future__ import annotations

from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._reductions.steps import Binning, ScoredSteps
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
        return Binning(f"uniform {bins}", lambda steps: _uniform_index(steps, bins))
    return Binning(f"quantile {bins}", lambda steps: _quantile_index(steps, bins))


def uniform_edges(bins: int, dtype: pl.DataType) -> pl.Series:
    """The inner edges as Float64, rounded as a score of `dtype` is: Float32 0.3 is on an edge."""
    if dtype.is_float():
        return pl.Series(np.linspace(0, 1, bins + 1)[1:-1]).cast(dtype).cast(pl.Float64)
    return pl.Series(np.arange(1, bins) / bins)


def in_uniform_bin(score: Column, bins: int, index: int) -> pl.Expr:
    edges = [-np.inf, *uniform_edges(bins, score.dtype), np.inf]
    return score.expr.cast(pl.Float64).is_between(edges[index], edges[index + 1], closed="right")


def keras_binning(num_thresholds: int) -> Binning:
    """The buckets between Keras' thresholds. It multiplies in Float32, so this must too."""

    def index(steps: ScoredSteps) -> pl.Expr:
        scaled = steps.score.cast(pl.Float32) * pl.lit(num_thresholds - 1, dtype=pl.Float32)
        return (scaled.ceil() - 1).clip(lower_bound=0)

    return Binning(f"keras {num_thresholds}", index)


def _uniform_index(steps: ScoredSteps, bins: int) -> pl.Expr:
    edges = pl.lit(uniform_edges(bins, steps.dtype))
    return edges.search_sorted(steps.score.cast(pl.Float64), side="left").cast(pl.Int64)


def _quantile_index(steps: ScoredSteps, bins: int) -> pl.Expr:
    """The number of inner edges below each step.

    Edge j is the interpolated score at rank (n - 1) j / bins. It lies below a step exactly when
    that rank is less than the mass below the step, so no edge needs computing.
    """
    below: pl.Expr = steps.size - steps.selected
    rank_share: pl.Expr = (below / (steps.size - steps.unit)).fill_nan(0.0)
    return (
        (((rank_share - _RANK_SLACK) * bins).ceil() - 1)
        .clip(0, bins - 1)
        .cast(pl.Int64, strict=False)
    )
