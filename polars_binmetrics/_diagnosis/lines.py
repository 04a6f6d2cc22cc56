"""Logistic regressions of binned rows on a calibration curve's log odds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.histograms import ScoreHistogram
from polars_binmetrics._kernel import logistic
from polars_binmetrics._kernel.arrays import Floats, offsets_of
from polars_binmetrics._kernel.logistic import LogisticFit, logistic_terms
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._reductions.arithmetic import fill_nan

# The information of the rows that `padded` adds.
_PRIOR = 0.05


@dataclass(frozen=True, eq=False)
class Lines:
    """Binned rows with a curve's log odds. The arrays have shape (groups, bins)."""

    log_odds: Floats
    positives: Floats
    negatives: Floats
    positive_squares: Floats
    negative_squares: Floats

    @classmethod
    def of(cls, histogram: ScoreHistogram, curve: Curve) -> Lines:
        squares = histogram.power("tp", 2), histogram.power("fp", 2)
        return cls(curve.log_odds(histogram), histogram.positives, histogram.negatives, *squares)

    def pooled_with(self, other: Lines) -> Lines:
        pairs = zip(self._arrays, other._arrays, strict=True)
        return Lines(*(np.concatenate(pair, axis=-1) for pair in pairs))

    @property
    def _arrays(self) -> tuple[Floats, ...]:
        squares = self.positive_squares, self.negative_squares
        return self.log_odds, self.positives, self.negatives, *squares

    @cached_property
    def probability(self) -> Floats:
        return logistic_terms(-self.log_odds)[0]

    @cached_property
    def _weight_sum(self) -> Floats:
        return self.positives + self.negatives

    @cached_property
    def weight_sum(self) -> Floats:
        return np.asarray(self._weight_sum.sum(-1))

    @cached_property
    def variances(self) -> Floats:
        return self._weight_sum * self.probability * (1 - self.probability)

    @cached_property
    def residuals(self) -> Floats:
        return self.positives - self._weight_sum * self.probability

    @cached_property
    def information(self) -> Floats:
        return np.asarray(self.variances.sum(-1))

    @cached_property
    def expected(self) -> Floats:
        return np.asarray((self._weight_sum * self.probability).sum(-1))

    @property
    def centre(self) -> Floats:
        return np.asarray((self._weight_sum * self.log_odds).sum(-1) / self.weight_sum)

    @cached_property
    def mean_weight(self) -> Floats:
        """The weighted mean of the weights, which is 1 except for sampling weights."""
        return np.asarray((self.positive_squares + self.negative_squares).sum(-1) / self.weight_sum)

    @cached_property
    def unit(self) -> Floats:
        """Rao and Scott's divisor of a deviance: the weight of the rows that move a fit most."""
        centre = (self.variances * self.log_odds).sum(-1) / self.information
        arm, up, down = (
            self.log_odds - centre[..., None],
            (1 - self.probability) ** 2,
            self.probability**2,
        )
        plain = self.positives * up + self.negatives * down
        squared = self.positive_squares * up + self.negative_squares * down
        level, slope = ((squared * a).sum(-1) / (plain * a).sum(-1) for a in (1.0, arm**2))
        return np.asarray(np.fmax(level, slope))

    def padded(self) -> Lines:
        """Add a trace of rows that follow the curve, so that a fit exists without positives."""
        prior = fill_nan(_PRIOR * self.unit / self.information, 0.0).clip(0, 1)[:, None]
        classes = self._weight_sum * self.probability, self._weight_sum * (1 - self.probability)
        added = [prior * weight_sum for weight_sum in classes]
        added += [weight_sum * fill_nan(self.unit, 0.0)[:, None] for weight_sum in added]
        return Lines(self.log_odds, *map(np.add, self._arrays[1:], added))

    @cached_property
    def loss(self) -> Floats:
        """The summed log loss under the curve itself."""
        losses = logistic_terms(self.log_odds)[2], logistic_terms(-self.log_odds)[2]
        return np.asarray((self.positives * losses[0] + self.negatives * losses[1]).sum(-1))

    def fit(self, *, free_slope: bool) -> LogisticFit:
        weight = np.concatenate([self.positives, self.negatives], axis=1)
        is_used, bins = weight > 0, self.positives.shape[1]
        positive = np.broadcast_to(np.arange(2 * bins) < bins, weight.shape)
        rows = np.tile(self.probability, 2)[is_used], positive[is_used], weight[is_used]
        sample = Sample(*rows, offsets_of(is_used.sum(axis=1)))
        return logistic.fit(sample, free_slope=free_slope, with_errors=True, threads=1)
