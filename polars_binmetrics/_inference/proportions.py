"""Wilson's interval and exact tests, for a plain proportion of the confusion matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.confusion import (
    JOINT_CELLS,
    cell_indicator,
    confusion_terms,
    joint_terms,
)
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import (
    Bounds,
    Estimate,
    Moments,
    Test,
    is_representable,
    mover_bounds,
)
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Method, Purpose, Side
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.entry import Proportion
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, effective_size, fill_nan, mask_unless
from polars_binmetrics._reductions.counts import Counts, read_counts
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._rows.binary import Rows


def wilson_bounds(proportion: Floats, size: Floats, level: ConfidenceLevel) -> Bounds:
    """Return Wilson's (1927) score interval for a proportion, without continuity correction."""
    z2_over_n = level.normal**2 / size

    def lower(proportion: Floats) -> Floats:
        # The smaller root as the roots' product over the larger: exactly 0 when the share is.
        half_width = np.sqrt(z2_over_n * (proportion * (1 - proportion) + z2_over_n / 4))
        return proportion * proportion / (proportion + z2_over_n / 2 + half_width)

    return lower(proportion), 1 - lower(1 - proportion)


class Wilson(Method):
    """Binomial inference: Wilson's interval, Fisher's exact test and McNemar's test."""

    name = "wilson"
    variants = ("wilson",)
    min_design_effect = 1.0

    def resamples(self, purpose: Purpose) -> bool:
        return purpose == "paired" and not self._has_fixed_denominator

    def interval_plans(self) -> Sequence[Plan]:
        plan = self.request.plan
        assert isinstance(plan, Summed)
        return [plan, replace(plan, terms=confusion_terms(self.request, self.sampling.power(2)))]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan]:
        return self._bootstrap.paired_plans(baseline)

    def estimate(self, sums: Sums) -> Estimate:
        """Return the proportion with its binomial standard error, sqrt(p (1 - p) / n)."""
        value, size = self.request.value(sums), np.add(*self._proportion.split(self._counts(sums)))
        if self.sampling.has_unequal_observations:  # Kish's effective sample size
            squared = np.add(*self._proportion.split(self._counts(sums, 2)))
            size = mask_unless(is_representable(squared), effective_size(size, squared))
        return Estimate(value, np.sqrt(value * (1 - value) / size), size)

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        """Return Wilson's (1927) score interval, at the effective sample size."""
        return wilson_bounds(estimate.value, estimate.size, level)

    def row_values(self, rows: Rows, baseline: Baseline | None) -> Sequence[pl.Expr]:
        """Return the indicators of a success, less the baseline's if any, and of a trial."""
        hits, misses = self._proportion.hits, self._proportion.misses
        value = cell_indicator(self.request, rows, hits)
        if baseline is not None:
            value -= cell_indicator(baseline.request, baseline.rows, hits)
        return [value, cell_indicator(self.request, rows, hits + misses)]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise the proportion for a cluster-robust variance, as successes over trials."""
        return RowTerms(rows.values[0], rows.weighted(rows.values[1]))

    def paired(
        self, evidence: Evidence, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run McNemar's test, or the paired bootstrap if the models' denominators differ."""
        if self._has_fixed_denominator:
            return super().paired(evidence, baseline, difference, level)
        return self._bootstrap.paired(evidence, baseline, difference, level)

    def _n_observations(self, sums: Sums) -> Floats:
        return self.estimate(sums).size

    def _paired_difference(self, sums: Sums, baseline: Baseline) -> Estimate:
        """Estimate the difference of paired proportions from the discordant rows."""
        both, wins, losses, neither = self._outcomes(sums, baseline, 1)
        squares = self._outcomes(sums, baseline, self.sampling.power(2))
        weight_sum, q = both + wins + losses + neither, np.sum(squares, axis=0)
        moments = Moments(
            weight_sum * weight_sum / q,
            weight_sum,
            q,
            squares[1] - squares[2],
            squares[1] + squares[2],
        )
        mean = (wins - losses) / weight_sum
        return Estimate(mean, np.sqrt(moments.variance_of_mean(mean)), moments.observations)

    def _paired_test(
        self, sums: Sums, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run McNemar's exact test, with Newcombe's (1998) interval for paired proportions."""
        both, wins, losses, neither = self._outcomes(sums, baseline, 1)
        squares = self._outcomes(sums, baseline, self.sampling.power(2))
        weight_sum, discordant = both + wins + losses + neither, squares[1] + squares[2]
        size = weight_sum * weight_sum / sum(squares)
        first, second = (both + wins) / weight_sum, (both + losses) / weight_sum
        # Newcombe's continuity correction keeps agreeing models from a zero-width interval.
        covariance = both / weight_sum - first * second
        covariance -= covariance.clip(0.0, 1 / (2 * size))
        sd_product = np.sqrt(first * (1 - first) * second * (1 - second))
        correlation = np.where(sd_product > 0, covariance / sd_product, 0.0)
        own, other = ((value, wilson_bounds(value, size, level)) for value in (first, second))
        per_observation = fill_nan(discordant / (wins + losses), 1.0)
        p_value = tails.sign_test(*((count / per_observation).round() for count in (wins, losses)))
        z = (wins - losses) / np.sqrt(discordant)
        bounds = mover_bounds(own, other, correlation)
        return Test(*bounds, mask_unless(weight_sum > 0, p_value), z).under(level)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run Fisher's exact test on effective counts, with Newcombe's (1998) score interval."""
        pooled = self._proportion(Counts(*np.add(self._counts(own.sums), self._counts(other.sums))))
        first, second = own.estimate.value, other.estimate.value
        size, other_size = (self._effective_size(side.sums, pooled) for side in (own, other))
        sides = ((first, size), (second, other_size))
        table = [n for value, size in sides for n in ((value * size.round()).round(), size.round())]
        z = (first - second) / np.sqrt(pooled * (1 - pooled) * (1 / size + 1 / other_size))
        ours, theirs = ((value, wilson_bounds(value, size, level)) for value, size in sides)
        return Test(*mover_bounds(ours, theirs), tails.fisher_exact(*table), z)

    def _effective_size(self, sums: Sums, pooled: Floats) -> Floats:
        """Return the effective sample size under the null that the proportion is `pooled`."""
        size: Floats = np.add(*self._proportion.split(self._counts(sums)))
        if not self.sampling.has_unequal_observations:
            return size
        # The weights come from whole classes. A slice that happens to have no false positive
        # would otherwise show no sign that each one weighs, say, thirty true positives.
        hit, miss = (
            self._typical_weight(sums, c) for c in (self._proportion.hits, self._proportion.misses)
        )
        return size / ((1 - pooled) * fill_nan(hit, miss) + pooled * fill_nan(miss, hit))

    def _typical_weight(self, sums: Sums, cells: tuple[str, ...]) -> Floats:
        """Return (sum of w^2) / (sum of w) over the classes that `cells` draw on."""
        drawn = [c for pair in (("tp", "fn"), ("fp", "tn")) if {*pair} & {*cells} for c in pair]
        squared, weight_sum = (
            sum(getattr(self._counts(sums, n), c) for c in drawn) for n in (2, 1)
        )
        return np.asarray(squared / weight_sum)

    def _outcomes(self, sums: Sums, baseline: Baseline, power: int) -> list[Floats]:
        """Return McNemar's table: the hits of both models, this one, the baseline, and neither."""
        names = dict(zip(JOINT_CELLS, joint_terms(self.request, baseline, power), strict=True))
        return [
            np.sum([sums[n] * (a in own and b in other) for (a, b), n in names.items()], axis=0)
            for own in (self._proportion.hits, self._proportion.misses)
            for other in (self._proportion.hits, self._proportion.misses)
        ]

    def _counts(self, sums: Sums, weight_power: int = 1) -> Counts:
        return read_counts(sums, confusion_terms(self.request, weight_power))

    @property
    def _proportion(self) -> Proportion:
        assert isinstance(self.request.counts_formula, Proportion)
        return self.request.counts_formula

    @property
    def _has_fixed_denominator(self) -> bool:
        """Return whether the labels alone say which rows count, as for recall but not precision."""
        cells = {*self._proportion.hits, *self._proportion.misses}
        return ("tp" in cells) == ("fn" in cells) and ("fp" in cells) == ("tn" in cells)

    @property
    def _bootstrap(self) -> Bootstrap:
        return Bootstrap(self.request, self.sampling)
