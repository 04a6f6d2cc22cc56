"""Edges of fine bins that lie on round numbers and times, such as 700 or the first of a month."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._binning.calendar import PER_SECOND
from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._kernel.arrays import Booleans, Integers

_CALENDAR_STEPS = ("1y", "1q", "1mo", "1w", "1d")
_CLOCK_STEPS = ("6h", "1h", "10m", "1m", "10s", "1s")
_SECONDS = (86_400, 21_600, 3_600, 600, 60, 10, 1)
# Ten to a higher power than this has no exact float.
_LARGEST_EXPONENT = 22


class RoundEdges(NamedTuple):
    """The inner edges of bins that close on the left. Arrays have one entry for each edge."""

    values: NDArray[Any]
    """They ascend, as the column's stored floats or integers."""
    roundness: Integers
    """It is 0 for the roundest edges, and grows with every finer step."""
    closes: Booleans
    """Whether the edge is the next float after a common value, which it gives a bin of its own."""


def round_edges(distribution: Distribution, bins: int) -> RoundEdges:
    """Cut at the roundest value between each two neighbouring quantiles.

    The distribution must list all of a sample's distinct, finite values.
    """
    dtype, values = distribution.values.dtype, distribution.values.to_physical().to_numpy()
    common = np.flatnonzero(distribution.fills_a_bin(bins // 8))
    around = np.concatenate([common - 1, common, common + 1]).clip(0, len(values) - 1)
    at = np.union1d(distribution.quantiles(np.arange(bins + 1) / bins), around)
    below, above = values[at[:-1]], values[at[1:]]
    edges, roundness = above.copy(), np.full(len(above), -1)
    for level, floors in enumerate(_floors(above, dtype)):
        is_new = (roundness < 0) & (floors > below) & (floors <= above)
        edges[is_new], roundness[is_new] = floors[is_new], level
        if (roundness >= 0).all():
            break
    # SQL cannot write every fraction of a second.
    is_kept = (roundness >= 0) | (not dtype.is_temporal())
    roundness[roundness < 0] = roundness.max(initial=0) + 1
    edges, roundness = edges[is_kept], roundness[is_kept]
    if not dtype.is_float() or len(at) == len(values):
        return RoundEdges(edges, roundness, np.zeros(len(edges), np.bool_))
    # A default value among continuous ones, such as 0 or -999, is cut off on both sides.
    own = values[common[common < len(values) - 1]]
    after = np.nextafter(own, np.inf, dtype=own.dtype)
    edges, first = np.unique(np.concatenate([own, after, edges]), return_index=True)
    roundness = np.concatenate([np.zeros(2 * len(own), np.int64), roundness])[first]
    return RoundEdges(edges, roundness, (first >= len(own)) & (first < 2 * len(own)))


def _floors(values: NDArray[Any], dtype: pl.DataType) -> Iterator[NDArray[Any]]:
    """Yield the values rounded down to ever finer steps."""
    if dtype in (pl.Date, pl.Datetime):
        times = pl.Series(values).cast(dtype)
        for every in _CALENDAR_STEPS + _CLOCK_STEPS * (dtype == pl.Datetime):
            yield times.dt.truncate(every).to_physical().to_numpy()
    elif dtype.is_temporal():
        per_second = PER_SECOND[getattr(dtype, "time_unit", "ns")]
        yield from (values // (s * per_second) * (s * per_second) for s in _SECONDS)
    else:
        yield np.zeros_like(values)
        largest = np.abs(values.astype(np.float64)).max(initial=1e-300)
        highest = min(int(np.floor(np.log10(largest))), _LARGEST_EXPONENT)
        lowest = -_LARGEST_EXPONENT if dtype.is_float() else 0
        for exponent in range(highest, lowest - 1, -1):
            yield from (_floor(values, digit, exponent) for digit in (5, 1))


def _floor(values: NDArray[Any], digit: int, exponent: int) -> NDArray[Any]:
    """Round down to a multiple of digit * 10 ** exponent, as that decimal would be stored."""
    if values.dtype.kind != "f":
        step = min(digit * 10**exponent, np.iinfo(np.int64).max)
        return np.asarray(values // step * step)

    def stored(count: NDArray[Any]) -> NDArray[Any]:
        scale = 10.0 ** abs(exponent)
        return np.asarray(count * scale if exponent >= 0 else count / scale, values.dtype)

    with np.errstate(over="ignore"):
        count = np.rint(values.astype(np.float64) / (digit * 10.0**exponent)) * digit
        return np.where(stored(count) <= values, stored(count), stored(count - digit)) + 0.0
