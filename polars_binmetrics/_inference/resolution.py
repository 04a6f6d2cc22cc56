"""The rounding error of scores, whose step is inferred from exact 0s and 1s."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats

# Two decimals, or a forest of a hundred trees.
_COARSEST = 0.01
# Where the density of true probabilities falls as their cube, those that round to p at a step of h
# have a mean that is this many times h^2 / p below it.
_BIAS_FACTOR = 0.25


class Resolution(NamedTuple):
    """The step from an exact 0 to the next score, and from an exact 1; 0 if there is none."""

    at_zero: float
    at_one: float

    @staticmethod
    def min_distances(batch: pl.DataFrame, scores: Sequence[pl.Expr]) -> Floats:
        """Return the scores' distances from 0 and from 1: the least, and the least above 0.

        The shape is (n_scores, 2 ends, 2). Batches merge by `fmin`.
        """
        distances = [distance for score in scores for distance in (score, 1 - score)]
        least = (found for d in distances for found in (d.min(), d.filter(d > 0).min()))
        found = batch.select(value.alias(str(index)) for index, value in enumerate(least))
        return np.asarray(found.to_numpy(), np.float64).reshape(-1, 2, 2)

    @classmethod
    def of(cls, min_distances: Floats) -> Resolution:
        """Infer the resolution from one score's `min_distances`, of shape (2, 2)."""
        return cls(
            *np.where(
                min_distances[:, 0] == 0, np.fmin(min_distances[:, 1], _COARSEST), 0.0
            ).tolist()
        )

    @property
    def mirrored(self) -> Resolution:
        """Return the resolution of 1 - score."""
        return Resolution(self.at_one, self.at_zero)

    def bias(self, probability: pl.Expr) -> pl.Expr:
        """Return how far towards 1/2 a rounded score may lie from its rows' true probability."""
        ends = zip(self, (probability, 1 - probability), strict=True)
        biases = (_BIAS_FACTOR * step**2 / distance.clip(step) for step, distance in ends if step)
        return sum(biases, start=pl.lit(0.0))

    def upper_bound(self, probability: pl.Expr) -> pl.Expr:
        """Return the highest mean true probability that the rows with this score may have."""
        return (probability + self.bias(probability)).clip(self.at_zero, 1.0)
