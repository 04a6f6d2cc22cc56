"""Tests of how well the scores separate the classes: the AUC of binned scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.histograms import ScoreHistogram, in_parts
from polars_binmetrics._diagnosis.signs import Signs, clears, share_beyond
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import Estimate
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import ListedCounts, Running
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.swept import Sweep, Swept, concat_sums
from polars_binmetrics._study.questions import Measure

# True probabilities have a different AUC at a different base rate: by up to this much for a unit
# of log odds, if risks are logit-normal, beta or in proportion to the base rate.
_AUC_PER_LOG_ODDS = 0.04
# Cut at a fixed threshold, they move further.
_HARD_AUC_PER_LOG_ODDS = 0.12


@dataclass(frozen=True, eq=False)
class AucDifferences:
    """The test of each slice's AUC against that of its other side."""

    value: Floats
    difference: Floats
    allowance: Floats
    """What the two sides' base rates may account for."""
    z: Floats
    p_value: Floats
    least: float
    """The smallest gap that matters."""

    def head(self, count: int) -> AucDifferences:
        parts = self.value, self.difference, self.allowance, self.z, self.p_value
        value, difference, allowance, z, p_value = (part[:count] for part in parts)
        return AucDifferences(value, difference, allowance, z, p_value, self.least)

    @cached_property
    def signs(self) -> Signs:
        gap = np.abs(self.difference)
        beyond = share_beyond(gap, self.allowance)
        z = np.fmin(np.abs(self.z), tails.normal_z(self.p_value))
        p_value = np.fmax(self.p_value, tails.normal_p_value(z * beyond)) / 2
        return Signs(
            strength=fill_nan(self.z**2, 0.0),
            p_value=mask_unless(~np.isnan(self.p_value), p_value),
            size=gap,
            matters=clears(gap, self.z, self.allowance + self.least),
            is_worse=self.difference < 0,
            blame=np.zeros_like(gap),
        )


@dataclass(frozen=True, eq=False)
class Separation:
    measure: Measure
    """The AUC, of rows taken as independent."""
    min_per_class: int
    is_hard: bool
    """Whether the scores have two values."""

    def estimate(self, histogram: ScoreHistogram) -> Estimate:
        """Estimate the AUC and DeLong's error, in the histogram's shape without its bins."""
        method, sums = self.measure.method, self._sums(histogram)
        value, se, *_ = method.estimate(sums)
        found = value, se, method.sizes.information(sums)
        return Estimate(*(part.reshape(histogram.total.shape) for part in found))

    def gaps(
        self, histogram: ScoreHistogram, others: ReferenceGroups, level: ConfidenceLevel
    ) -> AucDifferences:
        method, sums = self.measure.method, self._sums(histogram)
        offsets = np.array([0, len(histogram.total)])
        evidence = Evidence(self.measure.rows, sums, offsets, None, self.min_per_class, 0, 0, id)
        reference, other_is_small, test = method.gap(evidence, others, level)
        is_tested = ~(other_is_small | method.too_small(evidence))
        value = self.measure.request.value(sums)
        return AucDifferences(
            value,
            value - reference,
            (_HARD_AUC_PER_LOG_ODDS if self.is_hard else _AUC_PER_LOG_ODDS)
            * _base_rate_distance(histogram, others),
            mask_unless(is_tested, test.z),
            mask_unless(is_tested, test.p_value),
            self.measure.request.entry.min_difference,
        )

    def _sums(self, histogram: ScoreHistogram) -> Sums:
        flat = histogram.map(lambda sums: sums.reshape(-1, sums.shape[-1]))
        return concat_sums(
            self._swept(flat[part]) for part in in_parts(np.arange(histogram.total.size))
        )

    def _swept(self, histogram: ScoreHistogram) -> Sums:
        (plan,) = self.measure.method.interval_plans()
        assert isinstance(plan, Swept)
        sweep, bins = Sweep([plan], pl.Float64()), histogram.positives.shape[-1]

        def running(weight_sum: Floats) -> Running:
            through = weight_sum[:, ::-1].cumsum(axis=1)
            above = np.pad(through[:, :-1], ((0, 0), (1, 0)))
            return Running(above.ravel(), through.ravel(), through[:, -1])

        weight_sums = {name: running(histogram.sums[name]) for name in sweep.needs.weight_sums}
        nothing = np.empty(0)
        steps = ListedCounts(
            np.arange(histogram.total.size + 1) * bins, weight_sums, nothing, nothing
        )
        counts = (*histogram.observations, np.zeros(histogram.total.shape))
        sizes = zip(self.measure.method.sizes.plan.terms, counts, strict=True)
        return sweep.terms(steps) | sweep.totals(steps) | dict(sizes)


def _base_rate_distance(histogram: ScoreHistogram, others: ReferenceGroups) -> Floats:
    """The root mean square, over the other side's slices, of the difference in log odds."""
    log_odds = np.log(histogram.positives.sum(-1) / histogram.negatives.sum(-1))
    noise = sum(1 / count for count in histogram.observations)
    weight_sum = np.where(np.isfinite(log_odds), histogram.total, 0.0)

    def mean(values: Floats) -> Floats:
        return others.added(np.where(weight_sum > 0, weight_sum * values, 0.0)) / others.added(
            weight_sum
        )

    square = log_odds**2 - 2 * log_odds * mean(log_odds) + mean(log_odds**2 - noise) - noise
    return np.asarray(np.sqrt(fill_nan(square, 0.0).clip(0)))
