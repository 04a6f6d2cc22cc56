"""The spread of statistics over bootstrap replicates, made in blocks of bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from polars_binmetrics._inference.evidence import Advance
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._reductions.arithmetic import Sums, mask_unless

_BLOCK_CELLS = 400_000
_BLOCKS_PER_THREAD = 8
# Equal replicates differ by about this much through rounding.
ROUNDING = 1e-12


class Replicates(Protocol):
    @property
    def cells(self) -> int:
        """The length of the longest array that one replicate takes."""

    def draw(self, random: np.random.Generator, count: int) -> Sequence[Sums]:
        """Each model's sums, as replicates by slices."""


@dataclass(frozen=True)
class Spread:
    """Running moments of each slice's defined replicates."""

    count: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, replicates: Floats) -> Spread:
        defined = np.isfinite(replicates)
        count = defined.sum(axis=0).astype(np.float64)
        mean = replicates.sum(axis=0, where=defined) / np.maximum(count, 1)
        return cls(count, mean, ((replicates - mean) ** 2).sum(axis=0, where=defined))

    def merged(self, other: Spread) -> Spread:
        count = self.count + other.count
        shift, share = other.mean - self.mean, other.count / np.maximum(count, 1)
        squares = self.squares + other.squares + shift**2 * self.count * share
        return Spread(count, self.mean + shift * share, squares)

    def se_and_mean(self, resamples: int) -> Floats:
        """Undefined replicates are dropped; if most are, both are undefined."""
        se = np.sqrt(self.squares / np.maximum(self.count - 1, 1))
        found = np.array([np.where(se < ROUNDING, 0.0, se), self.mean])
        return mask_unless(self.count >= max(2, resamples / 2), found)


def resample(
    replicates: Replicates,
    statistics: Callable[[Sequence[Sums]], Sequence[Floats]],
    resamples: int,
    seed: int,
    advance: Advance,
) -> Floats:
    """Statistics, by standard error and mean, by slices.

    Blocks have their own seeds and merge in order, so the number of threads changes nothing.
    """
    per_block = max(1, _BLOCK_CELLS // max(1, replicates.cells))
    sizes = [min(per_block, resamples - start) for start in range(0, resamples, per_block)]

    def block(index: int) -> list[Spread]:
        sums = replicates.draw(np.random.default_rng([seed, index]), sizes[index])
        return list(map(Spread.of, statistics(sums)))

    threads = pl.thread_pool_size()
    spreads: list[Spread] = []
    for start in range(0, len(sizes), _BLOCKS_PER_THREAD * threads):
        indices = range(len(sizes))[start : start + _BLOCKS_PER_THREAD * threads]
        for found in in_parallel(block, indices, threads):
            spreads = list(map(Spread.merged, spreads, found)) if spreads else found
        advance(sum(sizes[index] for index in indices) / resamples)
    return np.array([spread.se_and_mean(resamples) for spread in spreads])
