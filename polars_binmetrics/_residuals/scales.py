"""Turn scores into the covariate x of the model, keeping their order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

import numpy as np

from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._kernel.arrays import Floats

# A score that was rounded to 0 is on average about this share of the next one.
_ROUNDED = 0.25
_SMALLEST, _LARGEST_FLOOR = 1e-15, 0.025
_NORMAL_SCORES = np.linspace(-3.2, 3.2, 17)
# A tail stops growing this many times the width of the piece beside it from its knot.
_WIDEST = 1e12
ROUNDING_ERROR = 1e-3
"""A probability may lie this far outside [0, 1]."""


class Functions(NamedTuple):
    """What a formula needs beside arithmetic, on arrays, on expressions or in SQL."""

    log: Callable[[Any], Any]
    exp: Callable[[Any], Any]
    clip: Callable[[Any, float, float | None], Any]


_NUMPY = Functions(np.log, np.exp, np.clip)


@dataclass(frozen=True)
class LogOdds:
    """The log odds of probabilities. Scores of 0 and 1 are moved in by `floors`."""

    floors: tuple[float, float]
    domain = -ROUNDING_ERROR, 1 + ROUNDING_ERROR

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
        return np.asarray(self.of_score(score, _NUMPY))

    def of_score(self, score: Any, functions: Functions) -> Any:
        score = functions.clip(score, 0.0, 1.0)
        # Unlike a clip, this keeps the order of scores below a floor.
        low, high = (
            side + functions.clip(floor - 0.5 * side, 0.0, None)
            for side, floor in zip((score, 1.0 - score), self.floors, strict=True)
        )
        return functions.log(low / high)


@dataclass(frozen=True)
class NormalScores:
    """Van der Waerden's normal scores, for scores of any scale, interpolated between quantiles.

    Beyond the outer quantiles they grow as a logarithm, so that no outlier has much leverage.
    """

    knots: tuple[float, ...]
    """At least two scores, ascending."""
    heights: tuple[float, ...]
    domain = -inf, inf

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

    def __call__(self, score: Floats) -> Floats:
        return np.asarray(self.of_score(score, _NUMPY))

    def of_score(self, score: Any, functions: Functions) -> Any:
        knots, heights = self.knots, self.heights
        found: Any = heights[0]
        for (low, bottom), (high, top) in pairwise(zip(knots, heights, strict=True)):
            found = found + (top - bottom) / (high - low) * (functions.clip(score, low, high) - low)
        for end, inner in ((0, 1), (-1, -2)):
            knot, width = knots[end], knots[end] - knots[inner]
            beyond = functions.clip(score, *sorted((knot, knot + _WIDEST * width))) - knot
            found = found + (heights[end] - heights[inner]) * functions.log(1.0 + beyond / width)
        return found


ScoreScale = LogOdds | NormalScores
