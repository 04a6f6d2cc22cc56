"""The bootstrap's Poisson counts, from a table of quantiles, which is far faster than a draw."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Floats

_QUANTILES = 2**16
_LARGEST_TABLED_MEAN = 16
# NumPy refuses far larger means, and at this one a count varies by a part in thirty million.
_LARGEST_MEAN = 1e15

Factors = NDArray[Any]
"""How often each unit counts: replicates by units."""
Draw = Callable[[np.random.Generator, tuple[int, int]], Factors]


def effective_counts(weight_sums: Floats, squares: Floats) -> Floats:
    """How many observations of one weight would give a sum of weights the same variance."""
    means = weight_sums / squares * weight_sums
    return np.nan_to_num(means, nan=0.0, posinf=0.0).clip(0, _LARGEST_MEAN)


def of_single_observations(random: np.random.Generator, shape: tuple[int, int]) -> Factors:
    return np.take(_table()[0], _quantiles(random, shape), mode="wrap")


def of_many_observations(counts: Floats) -> Draw:
    """Factors that vary as the mean of `counts` Poisson(1) counts does.

    A count that the table lacks takes the next lower one's shape, with its own mean and variance.
    """
    if counts.min(initial=1) < 1:
        return lambda random, shape: random.poisson(counts, shape) / counts
    column = counts[:, np.newaxis]
    tabled = np.floor(column.clip(None, _LARGEST_TABLED_MEAN))
    starts = (tabled.astype(np.intp) - 1) * _QUANTILES
    slope, least = 1 / np.sqrt(tabled * column), 1 - np.sqrt(tabled / column)

    def draw(random: np.random.Generator, shape: tuple[int, int]) -> Factors:
        # A unit's replicates lie together, so that they read one row of the table.
        found = _table().take(starts + _quantiles(random, shape[::-1]), mode="wrap") * slope
        return np.asarray(np.add(found, least, out=found).T)

    return draw


def _quantiles(random: np.random.Generator, shape: tuple[int, int]) -> NDArray[np.uint16]:
    size = shape[0] * shape[1]
    return random.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size].reshape(shape)


@cache
def _table() -> NDArray[np.uint8]:
    """Evenly spaced quantiles, in a row for each mean from 1 up."""
    from scipy.special import pdtr

    counts, levels = np.arange(4 * _LARGEST_TABLED_MEAN), (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    means = range(1, _LARGEST_TABLED_MEAN + 1)
    return np.array([pdtr(counts, mean).searchsorted(levels) for mean in means], np.uint8)
