"""Find features that give the label away, such as one that is recorded after the outcome."""

from __future__ import annotations

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers

# A leak leaves less than these shares of the label's entropy, and of what the best score leaves.
_OF_THE_ENTROPY, _OF_THE_BEST_SCORE = 0.3, 0.5


def is_leak(loss: float, entropy: float, best_score: float) -> bool:
    return loss < min(_OF_THE_ENTROPY * entropy, _OF_THE_BEST_SCORE * best_score)


def held_out_loss(bins: Integers, positive: Floats, weight: Floats, own: Floats) -> float:
    """Return the leave-one-out log loss of predicting each row by its bin's share of positives.

    `own` is the weight of one of a row's observations. Every bin gets one average observation more.
    """
    prior = np.average(positive, weights=weight)
    hits = np.bincount(bins, weight * positive).take(bins) - own * positive + prior
    share = hits / (np.bincount(bins, weight).take(bins) - own + 1)
    likelihood = np.where(positive > 0, share, 1 - share)
    return float(np.average(-np.log(likelihood.clip(1e-300)), weights=weight))
