"""Ways to cut scores into bins. Every bin closes on the right."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InvalidOption, WrongType
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.cumulative import ScoredCounts
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._reductions.swept import Binning
from polars_binmetrics._rows.binary import AnyRows
from polars_binmetrics._rows.elementwise import Values

Strategy = Literal["uniform", "quantile"]
Edges = tuple[float, ...]
"""Ascending, without the outer ones at 0 and 1."""
IntoBins = int | Iterable[float]
MAX_BINS = 1_000_000
# Running totals of fractional weights carry rounding; without slack a step that sits on a
# quantile would change bins with the row order.
_RANK_SLACK = 1e-12


def checked_bins(bins: object) -> int:
    return _options.whole_number("bins", bins, 1, MAX_BINS)


def checked_edges(option: str, edges: object) -> Edges:
    if isinstance(edges, str | bytes) or not isinstance(edges, Iterable):
        raise WrongType(f"{option} must be a list of ascending inner edges, got {edges!r}")
    numbers = (float(edge) if isinstance(edge, Decimal) else edge for edge in edges)
    listed = tuple(_options.number(f"an edge in {option}", edge, 0, 1) for edge in numbers)
    if not listed:
        raise InvalidOption.of(option, "must hold at least one edge")
    if any(low >= high for low, high in pairwise(listed)):
        raise InvalidOption.of(option, f"must ascend, with no edge twice; got {list(listed)}")
    return listed


def calibration_bins(bins: object, strategy: Strategy) -> int | Edges:
    """A checked `bins` argument."""
    _options.choice("strategy", strategy, ("uniform", "quantile"))
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        return checked_bins(bins)
    if strategy == "quantile":
        raise InvalidOption.of("strategy", "'quantile' finds its own edges", "give bins a number")
    return checked_edges("bins", bins)


def bin_count(bins: int | Edges) -> int:
    return bins if isinstance(bins, int) else len(bins) + 1


def calibration_binning(bins: int | Edges, strategy: Strategy) -> Binning:
    if strategy == "uniform":
        return Binning(f"uniform {bins}", lambda steps, dtype: _fixed_index(steps, bins, dtype))
    return Binning(f"quantile {bins}", lambda steps, _: _quantile_index(steps, bin_count(bins)))


@lru_cache(maxsize=8)
def inner_edges(bins: int | Edges, dtype: pl.DataType) -> Floats:
    """Rounded as a score of `dtype` is: Float32 0.3 is on an edge."""
    if not dtype.is_float():
        return np.arange(1, bins) / bins if isinstance(bins, int) else np.array(bins)
    edges = np.linspace(0, 1, bins + 1)[1:-1] if isinstance(bins, int) else np.array(bins)
    return edges.astype(str(dtype).lower()).astype(np.float64)


def in_fixed_bin(rows: AnyRows, bins: int | Edges, index: int) -> Values:
    edges = [-np.inf, *inner_edges(bins, rows.dtype).tolist(), np.inf]
    score: Values = rows.probability
    return (score > edges[index]) & (score <= edges[index + 1])


def keras_binning(num_thresholds: int) -> Binning:
    """The buckets between Keras' thresholds. It multiplies in Float32, so this must too."""

    def index(steps: ScoredCounts, _dtype: pl.DataType) -> Integers:
        scaled = steps.score.astype(np.float32) * np.float32(num_thresholds - 1)
        return np.asarray(np.maximum(np.ceil(scaled) - 1, 0), np.int64)

    return Binning(f"keras {num_thresholds}", index)


def _fixed_index(steps: ScoredCounts, bins: int | Edges, dtype: pl.DataType) -> Integers:
    return inner_edges(bins, dtype).searchsorted(steps.score.astype(np.float64), side="left")


def _quantile_index(steps: ScoredCounts, bins: int) -> Integers:
    """The number of inner edges below each step.

    Edge j is the interpolated score at rank (n - 1) j / bins. It lies below a step exactly when
    that rank is less than the mass below the step, so no edge needs computing.
    """
    below = steps.size - steps.selected
    rank_share = fill_nan(below / (steps.size - steps.per_step(steps.units)), 0.0)
    return np.asarray(np.ceil((rank_share - _RANK_SLACK) * bins).clip(1, bins) - 1, np.int64)
