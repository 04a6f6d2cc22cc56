"""DeLong's intervals and tests for the AUC and for Gini, which is a linear function of it."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

import numpy as np

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import Bounds, Estimate, Test, nan_if_zero, wald_bounds
from polars_binmetrics._inference.evidence import SlicedRows
from polars_binmetrics._inference.method import Baseline, Method, Side
from polars_binmetrics._inference.placements import (
    PAIRED,
    PairedSweep,
    class_moments,
    placements_of,
    with_moments,
)
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._rows.binary import Rows


class DeLong(Method):
    """The nonparametric method of DeLong, DeLong and Clarke-Pearson (1988)."""

    name = "delong"
    variants = ("logit", "wald")

    def interval_plans(self) -> Sequence[Plan]:
        assert isinstance(self.request.plan, Swept)
        return [with_moments(self.request.plan, self.sampling)]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan | PairedSweep]:
        return [PairedSweep(baseline.rows, self.sampling)]

    def estimate(self, sums: Sums) -> Estimate:
        """Return the value with DeLong's standard error."""
        found = self._mean_placement(sums, sums["misordered"] / sums["positives"], "")
        return found._replace(value=self.request.value(sums))

    def difference(self, sums: Sums) -> Estimate:
        """Estimate the difference of two correlated AUCs from the sums of a `PairedSweep`."""
        return self._mean_placement(
            sums, sums[f"{PAIRED}gain"] / sums[f"{PAIRED}positives"], PAIRED
        )

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        """Return the Wald interval on the logit scale or, for "wald", on the metric's own."""
        if variant == "wald":
            return wald_bounds(estimate.value, estimate.se, level, self.scale.low, self.scale.high)
        return self.scale.bounds(estimate, level)

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Return the placement values, which Obuchowski (1997) sums within clusters."""
        value = rows.placements
        if value is None:
            value = placements_of(rows.by_slice(0), rows.threads)
        if paired:
            value -= placements_of(rows.by_slice(1), rows.threads)
        if (width := self.scale.high - self.scale.low) != 1:
            value *= width
        return RowTerms(value, rows.weight, rows.positive)

    @property
    def has_influences(self) -> bool:
        return True

    def influences(self, rows: Rows, sliced: SlicedRows) -> Floats:
        """Return each row's placement value less their mean, over the weight of its class."""
        placements = placements_of(sliced.ranked(rows), 1)
        weight = sliced.held.weights(rows)
        classes = 2 * sliced.slice_of_rows().astype(np.intp) + sliced.held.columns(rows)[1]
        share = weight / np.bincount(classes, weight)[classes]
        mean = np.bincount(classes, fill_nan(share * placements, 0.0))[classes]
        return np.asarray(share * (mean - placements))

    def _paired_difference(self, sums: Sums, baseline: Baseline) -> Estimate:
        return self.difference(sums)

    def _paired_test(
        self, sums: Sums, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run DeLong's test for two correlated ROC curves."""
        return z_test(difference, self.difference(sums).se, level)

    def _n_observations(self, sums: Sums) -> Floats:
        """Return 4PN / (P + N), which is the number of rows if the classes are balanced."""
        return 4 * self._size(sums)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run a two-sample t test of two AUCs on the logit scale, with DeLong's variances."""
        return self.scale.gap_test(own.estimate, other.estimate, level)

    def _mean_placement(self, sums: Sums, mean: Floats, prefix: str) -> Estimate:
        """Return a mean placement value with DeLong's standard error, in the metric's units."""
        positives, negatives = class_moments(sums, mean, self.sampling, prefix)
        se = np.sqrt(positives.variance_of_mean(mean) + negatives.variance_of_mean(mean))
        width = self.scale.high - self.scale.low
        size = np.minimum(positives.observations, negatives.observations)
        return Estimate(width * mean.clip(-1.0, 1.0), width * se, size)


def z_test(difference: Floats, se: Floats, level: ConfidenceLevel) -> Test:
    """Run Wald's z test of a difference against 0, allowing for the level's design effect."""
    z = difference / nan_if_zero(se)
    bounds = wald_bounds(difference, se, level, -inf, inf)
    return Test(*bounds, tails.normal_p_value(z), z).under(level)
