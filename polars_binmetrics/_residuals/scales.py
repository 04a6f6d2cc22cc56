"""Turn scores into the covariate x of the model, keeping their order."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._kernel.arrays import Floats

# A score that was rounded to 0 is on average about this share of the next one.
_ROUNDED = 0.25
_SMALLEST, _LARGEST_FLOOR = 1e-15, 0.025
_NORMAL_SCORES = np.linspace(-3.2, 3.2, 17)
_WIDEST = 1e300


@dataclass(frozen=True)
class LogOdds:
    """The log odds of probabilities. Scores of 0 and 1 are moved in by `floors`."""

    floors: tuple[float, float]

    @classmethod
    def of(cls, scores: Distribution) -> LogOdds:
        values = scores.values.to_numpy()
        low, high = (
            float(np.clip(_ROUNDED * side[side > 0].min(initial=1), _SMALLEST, _LARGEST_FLOOR))
            if (side <= 0).any()
            else _SMALLEST
            for side in (values, 1 - values)
        )
        return cls((low, high))

    def __call__(self, score: Floats) -> Floats:
        # Unlike a clip, this keeps the order of scores below a floor.
        low, high = (
            np.maximum(side, floor + side / 2)
            for side, floor in zip((score, 1 - score), self.floors, strict=True)
        )
        return np.asarray(np.log(low / high))


@dataclass(frozen=True)
class NormalScores:
    """Van der Waerden's normal scores, for scores of any scale, interpolated between quantiles.

    Beyond the outer quantiles they grow as a logarithm, so that no outlier has much leverage.
    """

    knots: tuple[float, ...]
    """At least two scores, ascending."""
    heights: tuple[float, ...]

    @classmethod
    def of(cls, scores: Distribution) -> NormalScores:
        from scipy.special import ndtr, ndtri

        levels = ndtr(_NORMAL_SCORES)
        at = np.unique(scores.quantiles(levels)) if len(scores.values) else np.zeros(0, np.int64)
        if len(at) < 2:
            value = scores.values[int(at[0])] if len(at) else 0.0
            return cls((value, value + max(abs(value), 1.0)), (0.0, 1.0))
        midranks = (scores.cumulative - scores.weight / 2)[at] / scores.cumulative[-1]
        return cls(tuple(scores.values.to_numpy()[at].tolist()), tuple(ndtri(midranks).tolist()))

    @property
    def tails(self) -> list[tuple[float, float, float]]:
        """Return the lower and upper tail's knot, and the width and rise of the piece beside it."""
        knots, heights = self.knots, self.heights
        return [
            (knots[end], knots[end] - knots[inner], heights[end] - heights[inner])
            for end, inner in ((0, 1), (-1, -2))
        ]

    def __call__(self, score: Floats) -> Floats:
        found = np.interp(score, self.knots, self.heights)
        for knot, width, rise in self.tails:
            found += rise * np.log1p(((score - knot) / width).clip(0, _WIDEST))
        return np.asarray(found)


ScoreScale = LogOdds | NormalScores
