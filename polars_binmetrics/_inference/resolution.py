"""How far rounding may have moved the scores. Exact 0s and 1s give it away."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats

# Two decimals, or a forest of a hundred trees.
_COARSEST = 0.01
# Where the density of true chances falls as their cube, those that round to p at a step of h have
# a mean that is this many times h^2 / p below it.
_DRIFT = 0.25


class Resolution(NamedTuple):
    """The step from an exact 0 to the next score, and from an exact 1; 0 if there is none."""

    at_zero: float
    at_one: float

    @staticmethod
    def clues(batch: pl.DataFrame, scores: Sequence[pl.Expr]) -> Floats:
        """Scores by ends by the least distance, and the least above 0. Batches merge by `fmin`."""
        distances = [distance for score in scores for distance in (score, 1 - score)]
        least = (found for d in distances for found in (d.min(), d.filter(d > 0).min()))
        found = batch.select(value.alias(str(index)) for index, value in enumerate(least))
        return np.asarray(found.to_numpy(), np.float64).reshape(-1, 2, 2)

    @classmethod
    def of(cls, clues: Floats) -> Resolution:
        return cls(*np.where(clues[:, 0] == 0, np.fmin(clues[:, 1], _COARSEST), 0.0).tolist())

    @property
    def mirrored(self) -> Resolution:
        """That of 1 - score."""
        return Resolution(self.at_one, self.at_zero)

    def drift(self, chance: pl.Expr) -> pl.Expr:
        """How far inwards of the true chances behind it a score may lie, on average."""
        ends = zip(self, (chance, 1 - chance), strict=True)
        drifts = (_DRIFT * step**2 / distance.clip(step) for step, distance in ends if step)
        return sum(drifts, start=pl.lit(0.0))

    def highest(self, chance: pl.Expr) -> pl.Expr:
        """The highest mean chance that the rows with this score may have."""
        return (chance + self.drift(chance)).clip(self.at_zero, 1.0)
