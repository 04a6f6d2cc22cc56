"""The Poisson bootstrap: replicates reweight the rows, in blocks of bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from math import exp, factorial

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BLOCK_CELLS = 2_000_000
_MAX_THREADS = 8
# Equal replicates differ by about this much through rounding.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Spread:
    """Running moments of each slice's defined replicates."""

    count: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, replicates: Floats) -> Spread:
        defined = np.isfinite(replicates)
        count = defined.sum(axis=1).astype(np.float64)
        mean = replicates.sum(axis=1, where=defined) / np.maximum(count, 1)
        return cls(count, mean, ((replicates - mean[:, None]) ** 2).sum(axis=1, where=defined))

    def merged(self, other: Spread) -> Spread:
        count = self.count + other.count
        shift, share = other.mean - self.mean, other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + shift**2 * self.count * share
        return Spread(count, self.mean + shift * share, squares)

    def summary(self, resamples: int) -> pl.DataFrame:
        """`se` and `mean`. Undefined replicates are dropped; if most are, both are null."""
        se = np.sqrt(self.squares / np.maximum(self.count - 1, 1))
        enough = self.count >= max(2, resamples / 2)
        found = {"se": np.where(se < _ROUNDING, 0.0, se), "mean": self.mean}
        masked = {name: np.where(enough, values, np.nan) for name, values in found.items()}
        return pl.DataFrame(masked, nan_to_null=True)


def resample(
    statistics: Callable[[Floats], Sequence[Floats]],
    multiplicity: Floats,
    resamples: int,
    seed: int,
    advance: Callable[[float], object],
) -> list[pl.DataFrame]:
    """Summarise `statistics`, which maps factors (units by replicates) to slices by replicates.

    A unit stands for `multiplicity` equal observations. Blocks have their own seeds and merge in
    order, so the number of threads does not change the result.
    """
    per_block = max(1, _BLOCK_CELLS // max(1, len(multiplicity)))
    sizes = [min(per_block, resamples - start) for start in range(0, resamples, per_block)]
    repeated = np.flatnonzero(multiplicity != 1)
    copies = multiplicity[repeated, None]

    def block(index: int) -> list[Spread]:
        rng = np.random.default_rng([seed, index])
        shape = (len(multiplicity), sizes[index])
        factors = _poisson_table().take(rng.integers(0, 2**16, shape, dtype=np.uint16), mode="clip")
        factors[repeated] = rng.poisson(copies, (len(repeated), sizes[index])) / copies
        with np.errstate(all="ignore"):
            return [Spread.of(replicates) for replicates in statistics(factors)]

    threads = min(pl.thread_pool_size(), _MAX_THREADS)
    spreads: list[Spread] = []
    with ThreadPoolExecutor(threads) as pool:
        # A few blocks at a time, so that Ctrl-C has little to wait for.
        for start in range(0, len(sizes), 2 * threads):
            indices = range(start, min(start + 2 * threads, len(sizes)))
            for index, found in zip(indices, pool.map(block, indices), strict=True):
                spreads = list(map(Spread.merged, spreads, found)) if spreads else found
                advance(sizes[index] / resamples)
    return [spread.summary(resamples) for spread in spreads]


@cache
def _poisson_table() -> Floats:
    """Poisson(1) at 65,536 evenly spaced quantiles: a look-up is far faster than a draw."""
    cumulative = np.cumsum([exp(-1) / factorial(count) for count in range(12)])
    return np.searchsorted(cumulative, (np.arange(2**16) + 0.5) / 2**16).astype(np.float64)
