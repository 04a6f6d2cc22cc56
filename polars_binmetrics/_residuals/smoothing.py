"""Predict the score's log odds from the search columns, without the label.

Where noise or a broken input has spoilt scores, the label follows this prediction rather than the
score. One coefficient then explains what would otherwise take a region for each feature.
"""

from __future__ import annotations

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._residuals.blocks import RowBlock, sums_by
from polars_binmetrics._residuals.regions import SearchSpace

_SWEEPS = 4


class AdditiveModel:
    """An additive model fitted by backfitting (Hastie and Tibshirani 1990).

    Each column's effects are shrunk by empirical Bayes, so that a column of noise gets none.
    """

    def __init__(self, space: SearchSpace, sample: RowBlock) -> None:
        weight = sample.weight / sample.weight.sum()
        n = (sample.power("tp", 0) + sample.power("fp", 0)).sum()
        self._mean = float(weight @ sample.x)
        self._effects = np.zeros(space.offsets[-1])
        residual, columns = (
            sample.x - self._mean,
            np.flatnonzero(space.is_feature | space.is_slicing).tolist(),
        )
        bins = {c: space.columns[c].coarse_bins for c in columns}
        codes = {c: bins[c].take(sample.codes[:, c] - space.offsets[c]) for c in columns}
        shares = {c: sums_by(codes[c], weight, bins[c][-1] + 1) for c in columns}
        effects = {c: np.zeros(len(shares[c])) for c in columns}
        for _ in range(_SWEEPS):
            for c in columns:
                old = effects[c]
                totals = sums_by(codes[c], weight * residual, len(old))
                squares = weight @ residual**2 + old @ (2 * totals + shares[c] * old)
                effects[c] = _shrunk_means(totals + shares[c] * old, shares[c], squares, n)
                if old.any() or effects[c].any():
                    residual -= (effects[c] - old).take(codes[c])
        for c in columns:
            self._effects[space.offsets[c] : space.offsets[c + 1]] = effects[c][bins[c]]
        self._used = [c for c in columns if effects[c].any()]

    @property
    def is_constant(self) -> bool:
        return not self._used

    def predict(self, codes: Integers) -> Floats:
        found = np.full(len(codes), self._mean)
        for column in self._used:
            found += self._effects.take(codes[:, column])
        return found


def _shrunk_means(totals: Floats, shares: Floats, squares: float, n: float) -> Floats:
    """Return the best linear predictions of one-way random effects, by the method of moments.

    `totals` and `shares` are each bin's sums of weighted values and of weights, which add up to 1.
    `squares` is the weighted mean square of the `n` values.
    """
    has_rows = shares > 0
    between, count = (totals[has_rows] ** 2 / shares[has_rows]).sum(), has_rows.sum()
    within = max(squares - between, 0.0) / max(n - count, 1)
    if (variance := between - count * within) <= 1e-12:
        return np.zeros(len(totals))
    return np.asarray(totals / np.where(has_rows, shares + within / variance, 1.0))
