"""Find features that give the label away, such as one that is recorded after the outcome."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers

# A leak leaves less than these shares of the label's entropy, and of what the best score leaves.
_OF_THE_ENTROPY, _OF_THE_BEST_SCORE = 0.3, 0.5
# Or it is certain of this share more of the rarer class than any score is.
_MORE_CERTAIN = 0.4
# A bin is certain if it has so many observations, and this share of them in one class.
_LEAST_OBSERVATIONS, _CERTAIN = 20, 0.99


class Knowledge(NamedTuple):
    """What some bins tell of the label."""

    loss: float
    certain: float
    """The share of the rarer class that lies in bins with next to none of the other."""

    @classmethod
    def of(cls, bins: Integers, positive: Floats, weight: Floats, own: Floats) -> Knowledge:
        is_rare = positive == (np.average(positive, weights=weight) < 0.5)
        rare, whole = np.bincount(bins, weight * is_rare), np.bincount(bins, weight)
        is_certain = (whole >= _LEAST_OBSERVATIONS) & (rare >= _CERTAIN * whole)
        return cls(
            held_out_loss(bins, positive, weight, own), float(rare @ is_certain / (rare.sum() or 1))
        )

    def is_leak(self, entropy: float, scores: Sequence[Knowledge]) -> bool:
        best = min(score.loss for score in scores)
        if self.loss < min(_OF_THE_ENTROPY * entropy, _OF_THE_BEST_SCORE * best):
            return True
        return self.certain > _MORE_CERTAIN + max(score.certain for score in scores)


def held_out_loss(bins: Integers, positive: Floats, weight: Floats, own: Floats) -> float:
    """Return the leave-one-out log loss of predicting each row by its bin's share of positives.

    `own` is the weight of one of a row's observations. Every bin gets one average observation more.
    """
    prior = np.average(positive, weights=weight)
    hits = np.bincount(bins, weight * positive).take(bins) - own * positive + prior
    share = hits / (np.bincount(bins, weight).take(bins) - own + 1)
    likelihood = np.where(positive > 0, share, 1 - share)
    return float(np.average(-np.log(likelihood.clip(1e-300)), weights=weight))
