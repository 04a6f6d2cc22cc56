"""The score bins of the binned metrics, and their options. Every bin closes on the right."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._errors import InvalidOption, WrongType
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._kernel.cumulative import ScoredCounts
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._reductions.swept import Binning

Strategy = Literal["uniform", "quantile"]
InnerEdges = tuple[float, ...]
"""Edges that the caller gives: ascending, and without the outer ones at 0 and 1."""
IntoBins = int | Iterable[float]
MAX_BINS = 1_000_000
# Running totals of fractional weights carry rounding; without slack a score that sits on a
# quantile would change bins with the row order.
_RANK_SLACK = 1e-12


def checked_bins(bins: object) -> int:
    return _options.whole_number("bins", bins, 1, MAX_BINS)


def checked_edges(option: str, edges: object) -> InnerEdges:
    if isinstance(edges, str | bytes) or not isinstance(edges, Iterable):
        raise WrongType(f"{option} must be a list of ascending inner edges, got {edges!r}")
    numbers = (float(edge) if isinstance(edge, Decimal) else edge for edge in edges)
    listed = tuple(_options.number(f"an edge in {option}", edge, 0, 1) for edge in numbers)
    if not listed:
        raise InvalidOption.of(option, "must hold at least one edge")
    if any(low >= high for low, high in pairwise(listed)):
        raise InvalidOption.of(option, f"must ascend, with no edge twice; got {list(listed)}")
    return listed


def calibration_bins(bins: object, strategy: Strategy) -> int | InnerEdges:
    """Check a `bins` argument, and return the number of bins or their inner edges."""
    _options.choice("strategy", strategy, ("uniform", "quantile"))
    if isinstance(bins, str) or not isinstance(bins, Iterable):
        return checked_bins(bins)
    if strategy == "quantile":
        raise InvalidOption.of("strategy", "'quantile' finds its own edges", "give bins a number")
    return checked_edges("bins", bins)


def bin_count(bins: int | InnerEdges) -> int:
    return bins if isinstance(bins, int) else len(bins) + 1


def calibration_binning(bins: int | InnerEdges, strategy: Strategy) -> Binning:
    if strategy == "uniform":
        return Binning(f"uniform {bins}", lambda counts, dtype: _fixed_index(counts, bins, dtype))
    return Binning(f"quantile {bins}", lambda counts, _: _quantile_index(counts, bin_count(bins)))


@lru_cache(maxsize=8)
def fixed_edges(bins: int | InnerEdges, dtype: pl.DataType) -> Edges:
    """Return edges that are rounded as a score of `dtype` is, so Float32 0.3 is on an edge."""
    if not dtype.is_float():
        edges = np.arange(1, bins) / bins if isinstance(bins, int) else np.array(bins)
        return Edges.closed("right", edges)
    edges = np.linspace(0, 1, bins + 1)[1:-1] if isinstance(bins, int) else np.array(bins)
    return Edges.closed("right", edges.astype(str(dtype).lower()).astype(np.float64))


def keras_binning(num_thresholds: int) -> Binning:
    """Return the bins between Keras' thresholds. It multiplies in Float32, so this must too."""

    def index(counts: ScoredCounts, _dtype: pl.DataType) -> Integers:
        scaled = counts.score.astype(np.float32) * np.float32(num_thresholds - 1)
        return np.asarray(np.maximum(np.ceil(scaled) - 1, 0), np.int64)

    return Binning(f"keras {num_thresholds}", index)


def _fixed_index(counts: ScoredCounts, bins: int | InnerEdges, dtype: pl.DataType) -> Integers:
    return np.asarray(fixed_edges(bins, dtype).number(counts.score.astype(np.float64)))


def _quantile_index(counts: ScoredCounts, bins: int) -> Integers:
    """Return each distinct score's bin among linearly interpolated quantiles.

    Edge j is the interpolated score at rank (n - 1) j / bins. It lies below a score exactly when
    that rank is less than the weight below that score, so no edge needs computing.
    """
    below = counts.size - counts.selected
    rank_share = fill_nan(below / (counts.size - counts.per_step(counts.units)), 0.0)
    return np.asarray(np.ceil((rank_share - _RANK_SLACK) * bins).clip(1, bins) - 1, np.int64)
