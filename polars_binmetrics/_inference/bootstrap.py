"""Intervals and tests from bootstrap standard errors, for metrics without a closed form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polars_binmetrics._inference.clustered import each_slicing
from polars_binmetrics._inference.clusters import ClusteredVariance, ClusterInfluences, RowTerms
from polars_binmetrics._inference.confusion import (
    JOINT_CELLS,
    ConfusionSample,
    cell_indicator,
    confusion_terms,
    deviance_z,
    joint_terms,
    required_margins,
)
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.design_effects import welch_df
from polars_binmetrics._inference.estimate import Estimate, Interval, Test, t_test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Gap, Method, Purpose, Side
from polars_binmetrics._inference.resampling import (
    CellReplicates,
    Replicates,
    RowReplicates,
    resample,
)
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.counts import Counts, read_counts
from polars_binmetrics._reductions.sums import Summed, Term

Statistics = Callable[[slice, Sequence[Sums]], Sequence[Floats]]
"""It maps a slicing's span and each model's replicated sums to (n_replicates, n_slices) arrays."""
# The design effect sets only the degrees of freedom, so it may be rough.
_RESAMPLES_FOR_EFFECT = 200


class Bootstrap(Method):
    """The Poisson bootstrap (Hanley and MacGibbon 2006), of rows or of whole clusters.

    Only the replicates' standard error and mean are used, not their percentiles.
    """

    name = "bootstrap"
    rows_needed_for = "a bootstrap of the rows"

    def needs_rows(self, purpose: Purpose) -> bool:
        return purpose != "value" and not self._has_cells

    def resamples(self, purpose: Purpose) -> bool:
        return purpose != "value"

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan, *self._cell_plans(None)]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan]:
        return self._cell_plans(baseline)

    def interval(self, evidence: Evidence, level: ConfidenceLevel) -> Interval:
        """Return the normal bootstrap interval, on the metric's link scale."""
        found = self.estimate(evidence.sums)
        se, level = self._se_and_level(evidence, self.scale.is_inside(found.value), level)
        return Interval(found.value, se, *self.bounds(found._replace(se=se), level))

    def paired(
        self, evidence: Evidence, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run a t test of the difference, with its paired bootstrap standard error."""
        wanted = self._can_vary(evidence, difference)
        se, level = self._se_and_level(evidence, wanted, level, baseline)
        # In a small slice the models part on a few rows, so the standard error is itself noisy.
        size = self.sizes.information(evidence.sums) + 1
        return t_test(Estimate(difference, se, size), level)

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        """Run a pooled two-sample t test, with bootstrap standard errors and biases."""
        plan, own = self.request.plan, self._side(evidence, evidence.sums)
        value, is_clustered = own.estimate.value, evidence.rows.cluster is not None
        wanted = self._can_vary(evidence, value)
        if isinstance(plan, Summed) or is_clustered:
            # Each slice is in the others' rest, so a slicing is resampled whole or not at all.
            whole = evidence.in_whole_slicings(wanted)
            ours, theirs, (gap_se, _) = self._joint_se_and_mean(evidence, whole, own, others)
        else:
            ours = self._se_and_mean(evidence, wanted)
            ours = np.where(wanted, ours, [0 * value, value])
        own = _with_se_and_bias(own, ours)
        if isinstance(plan, Summed):
            other = _with_se_and_bias(self._side(evidence, self._added(evidence, others)), theirs)
        else:
            other = self._mean_with_small_slice_bias(evidence, own, others)
        if is_clustered:
            sizes = self._contrast(evidence, others)
            first, second = own.estimate.se**2, other.estimate.se**2
            # Shared clusters make the gap's variance differ from the sum of the two sides'.
            unshared = mask_unless(first * second > 0, first + second)
            covariance_factor = fill_nan(gap_se**2 / unshared, 1.0)
            weight = fill_nan(first / unshared, 1.0)
            correction = (
                weight * sizes.own.bias_correction + (1 - weight) * sizes.other.bias_correction
            )
            own_df = _min_df([sizes.own, *self._margin_cluster_sizes(evidence, None)], np.inf)
            df = welch_df(weight, 1 - weight, own_df, sizes.other.df(np.inf))
            level = level.under(DesignEffect(covariance_factor * correction, df))
        test = self._gap_test(own, other, level).under(level)
        return Gap(other.estimate.value, other.too_small, test)

    def _se_and_mean(
        self, evidence: Evidence, wanted: Booleans, baseline: Baseline | None = None
    ) -> Floats:
        """Bootstrap each slice's value, or its gain over a baseline.

        Return the standard error and the mean, of shape (2, n_slices).
        """

        def statistic(_span: slice, sums: Sequence[Sums]) -> list[Floats]:
            value = self.request.plan.formula(sums[0])
            return [value - baseline.request.plan.formula(sums[1]) if baseline else value]

        return np.asarray(self._resample_slices(evidence, wanted, statistic, baseline)[0])

    def _joint_se_and_mean(
        self, evidence: Evidence, wanted: Booleans, own: Side, others: ReferenceGroups
    ) -> Floats:
        """Bootstrap each slice's value, its reference group's, and the gap.

        Return the standard error and the mean of each, of shape (3, 2, n_slices).
        """
        return self._resample_slices(
            evidence, wanted, partial(self._both_sides, own, others), count=3
        )

    def _both_sides(
        self, own: Side, others: ReferenceGroups, span: slice, sums: Sequence[Sums]
    ) -> list[Floats]:
        """Return the replicates of each slice's value, of its reference group's, and of the gap."""
        plan, local = self.request.plan, others.within(span)
        value = plan.formula(sums[0])
        if isinstance(plan, Summed):
            other = plan.formula({name: local.added(sums[0][name]) for name in plan.terms})
        else:
            observed = own.estimate.value[span]
            weight_sum = np.where(np.isnan(observed), 0.0, self._weight_sum(own.sums)[span])
            other = local.added(
                fill_nan(weight_sum * fill_nan(value, observed), 0.0)
            ) / local.added(weight_sum)
        return [value, other, value - other]

    def _se_and_level(
        self,
        evidence: Evidence,
        wanted: Booleans,
        level: ConfidenceLevel,
        baseline: Baseline | None = None,
    ) -> tuple[Floats, ConfidenceLevel]:
        """Return the bootstrap standard error, and the level corrected for few clusters.

        A cluster bootstrap's errors are small and noisy where few clusters hold most rows.
        """
        se, _ = self._se_and_mean(evidence, wanted, baseline)
        if evidence.rows.cluster is None:
            return se, level
        as_independent = replace(
            evidence,
            rows=replace(evidence.rows, cluster=None),
            resamples=min(evidence.resamples, _RESAMPLES_FOR_EFFECT),
            advance=lambda _done: None,
        )
        independent_se, _ = self._se_and_mean(as_independent, wanted, baseline)
        sizes = [self._variance(evidence), *self._margin_cluster_sizes(evidence, baseline)]
        correction = np.max([size.bias_correction for size in sizes], axis=0)
        effect = fill_nan(correction * (se / independent_se) ** 2, np.inf)
        return se, level.under(DesignEffect(correction, _min_df(sizes, effect)))

    def _margin_cluster_sizes(
        self, evidence: Evidence, baseline: Baseline | None
    ) -> Iterator[ClusteredVariance]:
        """Yield the clusters' shares of each confusion-matrix margin that the metric needs.

        A precision rests on the clusters that hold selected rows, however many others exist.
        """
        if not self._has_cells or (ids := evidence.rows.cluster) is None:
            return
        model = Baseline(self.request, evidence.rows)
        for request, rows in [model, baseline] if baseline else [model]:
            for margin in required_margins(request):
                in_margin = cell_indicator(request, rows, margin)
                parts = each_slicing(evidence, ids, [evidence.rows], [in_margin])
                yield ClusteredVariance.concat(
                    ClusterInfluences(part.cells, RowTerms(None, part.weighted(part.values[0]))).own
                    for _, part in parts
                )

    def _mean_with_small_slice_bias(
        self, evidence: Evidence, own: Side, others: ReferenceGroups
    ) -> Side:
        """Return the other slices' mean, counting the too-small ones' effect on it as bias.

        On a handful of rows average precision is far too high, by more than the bootstrap can tell.
        A large, sound slice would look worse than a long tail of tiny ones.
        """
        sizeable = own.estimate._replace(value=mask_unless(~own.too_small, own.estimate.value))
        side = self._mean_of_others(evidence, own, others)
        large_only, *_ = self._mean_of_others(evidence, own._replace(estimate=sizeable), others)
        bias = side.estimate.value - large_only.value + large_only.bias
        biased = side.estimate._replace(se=np.fmax(side.estimate.se, large_only.se), bias=bias)
        return Side(biased, side.sums, side.too_small | np.isnan(large_only.value))

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run the pooled t test, capped for a threshold metric by the likelihood-ratio bound."""
        if not self._has_cells:
            return self.scale.gap_test(own.estimate, other.estimate, level)
        ours, theirs = (
            ConfusionSample(
                read_counts(sums, confusion_terms(self.request)), *self.sizes.counts(sums)[:2]
            )
            for sums in (own.sums, other.sums)
        )
        largest_z = deviance_z(ours, theirs)
        return self.scale.gap_test(own.estimate, other.estimate, level, largest_z)

    def _can_vary(self, evidence: Evidence, value: Floats) -> Booleans:
        """Mark the slices worth resampling: those with a value and more than one row."""
        return ~np.isnan(value) & (self.sizes.rows(evidence.sums) > 1)

    def _resample_slices(
        self,
        evidence: Evidence,
        wanted: Booleans,
        statistics: Statistics,
        baseline: Baseline | None = None,
        count: int = 1,
    ) -> Floats:
        """Return the errors and means of `count` statistics, of shape (count, 2, n_slices).

        They are NaN for the slices that are not `wanted`.
        """
        found = np.full((count, 2, len(wanted)), np.nan)
        share = 1 / (len(evidence.offsets) - 1)
        for slicing, span in evidence.slicings():
            if not wanted[span].any():
                evidence.advance(share)
                continue
            found[..., span][..., wanted[span]] = resample(
                self._replicates(evidence, slicing, span, wanted[span], baseline),
                partial(statistics, span),
                evidence.resamples,
                evidence.seed,
                lambda done: evidence.advance(done * share),
            )
        return found

    def _replicates(
        self,
        evidence: Evidence,
        slicing: int,
        span: slice,
        wanted: Booleans,
        baseline: Baseline | None,
    ) -> Replicates:
        """Resample the confusion matrix's cells where that is enough, and otherwise the rows."""
        if not self._has_cells or evidence.rows.cluster is not None:
            sides = [(evidence.rows, self.request.plan)]
            sides += [(baseline.rows, baseline.request.plan)] if baseline else []
            return RowReplicates(evidence.sliced(slicing), wanted, sides, self.sampling)
        weight_sums, squares = (
            np.array([evidence.sums[name][span][wanted] for name in self._cells(baseline, power)])
            for power in (1, self.sampling.power(2))
        )
        cells = JOINT_CELLS if baseline else [(cell,) for cell in Counts._fields]
        requests = [self.request, baseline.request] if baseline else [self.request]
        parts = [
            {
                name: [index for index, joint in enumerate(cells) if joint[side] == cell]
                for cell, name in zip(Counts._fields, confusion_terms(request), strict=True)
            }
            for side, request in enumerate(requests)
        ]
        return CellReplicates(weight_sums, squares, parts)

    @property
    def _has_cells(self) -> bool:
        return self.request.counts_formula is not None

    def _cells(self, baseline: Baseline | None, power: int) -> dict[str, Term]:
        if baseline is None:
            return confusion_terms(self.request, power)
        return joint_terms(self.request, baseline, power)

    def _cell_plans(self, baseline: Baseline | None) -> list[Plan]:
        if not (self._has_cells and isinstance(plan := self.request.plan, Summed)):
            return []
        powers = sorted({1, self.sampling.power(2)})
        return [replace(plan, terms=self._cells(baseline, power)) for power in powers]


def _min_df(sizes: Sequence[ClusteredVariance], effect: Floats | float) -> Floats:
    """Return the fewest of several Satterthwaite degrees of freedom."""
    return np.asarray(np.min([size.df(effect) for size in sizes], axis=0))


def _with_se_and_bias(side: Side, se_and_mean: Floats) -> Side:
    """Set a side's bootstrap standard error and bias, the replicates' mean less the estimate."""
    se, mean = se_and_mean
    bias = fill_nan(mean - side.estimate.value, 0.0)
    return side._replace(estimate=side.estimate._replace(se=se, bias=bias))
