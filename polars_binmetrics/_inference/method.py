"""The base class of all methods: a metric's interval, its gap test and its paired test.

Gap tests must hold far out in the tail, where a correction for hundreds of slices reads them. A
small slice's own standard error does not: it shrinks just when the slice is extreme by luck. So
each test pools the two sides' variances.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference import design_effects
from polars_binmetrics._inference.clustered import ClusteredRows, cluster_counts, each_slicing
from polars_binmetrics._inference.clusters import ClusteredVariance, ClusterInfluences, RowTerms
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ONE_SE, ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.design_effects import Contrast
from polars_binmetrics._inference.estimate import Bounds, Estimate, Interval, Test, undefined
from polars_binmetrics._inference.evidence import Evidence, SlicedRows
from polars_binmetrics._inference.placements import PairedSweep
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._inference.sizes import Sizes
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Rows

Purpose = Literal["value", "interval", "gap", "paired"]
# The relative step of a central difference.
_STEP = 1e-5


class Side(NamedTuple):
    """This is one sample of a two-sample test: the slices, or their reference groups."""

    estimate: Estimate
    sums: Sums
    too_small: Booleans


class Gap(NamedTuple):
    """The result of testing each slice against its reference group."""

    reference_value: Floats
    other_too_small: Booleans
    test: Test


class Baseline(NamedTuple):
    """The other model of a pair, on the rows that both scored. Its threshold may differ."""

    request: Request
    rows: Rows


@dataclass(frozen=True, eq=False)
class Method:
    """The inference for one metric. Subclasses supply its standard errors and tests.

    The base class gives values alone, for metrics whose bias no interval could allow for.
    """

    request: Request
    sampling: Sampling

    name: ClassVar[str | None] = None
    """The name in `ci_method`, unless `interval_names` tells slices apart."""
    rows_needed_for: ClassVar[str] = "a sort of all other rows for each slice"
    variants: ClassVar[Sequence[str]] = ()
    """The values that `ci` takes as `method`, the default first. Only a closed form has any."""
    min_design_effect: ClassVar[float] = 0.0
    """This is 1 if the bounds barely use the sample variance, so clusters may not narrow them."""

    @property
    def sizes(self) -> Sizes:
        return Sizes.of(self.request, self.sampling)

    @property
    def scale(self) -> Scale:
        return Scale(self.request.entry.low, self.request.entry.high)

    @property
    def subgroups(self) -> pl.Expr | None:
        """Return the ids of the groups within which the metric ranks, if it has any."""
        return None

    def clusters(self, rows: Rows) -> pl.Expr | None:
        return rows.cluster

    def needs_rows(self, purpose: Purpose) -> bool:
        """Return whether sums are not enough, so that the work cannot be done in partitions."""
        return purpose == "gap" and self._must_pool_rows

    def resamples(self, purpose: Purpose) -> bool:
        return False

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan]

    def gap_plans(self) -> Sequence[Plan]:
        return self.interval_plans()

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan | PairedSweep]:
        return []

    def estimate(self, sums: Sums) -> Estimate:
        """Return the value, with its standard error for independent rows."""
        value = self.request.value(sums)
        return Estimate(value, undefined(value), undefined(value))

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        """Return the confidence interval: by default, Wald's on the metric's link scale."""
        return self.scale.bounds(estimate, level)

    def row_values(self, rows: Rows, baseline: Baseline | None) -> Sequence[pl.Expr]:
        """Return the expressions that `row_terms` reads as `ClusteredRows.values`."""
        return []

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise the metric, or its gain over a baseline, as a weighted mean over rows.

        Cluster-robust variances come from these terms. The default gives only the rows' weights.
        """
        needs = self.request.entry.needs
        if needs in ("positives", "negatives"):
            return RowTerms(None, rows.weighted(rows.positive == (needs == "positives")))
        return RowTerms(None, rows.weight, rows.positive if needs == "both" else None)

    @property
    def has_influences(self) -> bool:
        return isinstance(self.request.plan, Summed)

    def influences(self, rows: Rows, sliced: SlicedRows) -> Floats:
        """Return each row's weight times its influence on its slice's value, of shape (n_rows,).

        For a formula of sums this is the delta method, with a numerical gradient.
        """
        plan, slices = self.request.plan, sliced.slice_of_rows()
        assert isinstance(plan, Summed)
        terms = {
            name: sliced.held.array(term.per_row(rows).cast(pl.Float64).fill_null(0.0))
            for name, term in plan.terms.items()
        }
        sums = {
            name: np.asarray(np.bincount(slices, own, sliced.count), np.float64)
            for name, own in terms.items()
        }
        found = np.zeros(len(slices))
        for name, own in terms.items():
            moved = np.multiply.outer([1 - _STEP, 1 + _STEP], sums[name])
            low, high = (plan.formula({**sums, name: each}) for each in moved)
            found += own * fill_nan((high - low) / (2 * _STEP * sums[name]), 0.0)[slices]
        return found

    def with_cluster_counts(self, evidence: Evidence) -> Evidence:
        """Add each slice's numbers of clusters to the sums, if rows are clustered."""
        if (ids := evidence.rows.cluster) is None:
            return evidence
        return replace(
            evidence, sums={**evidence.sums, **cluster_counts(evidence, ids, self.sizes)}
        )

    def too_small(self, evidence: Evidence) -> Booleans:
        return self.sizes.too_small(evidence.sums, evidence.min_per_class)

    def interval_names(self, evidence: Evidence) -> pl.Expr:
        """Return each slice's `ci_method`."""
        return pl.lit(self.name, pl.String)

    def interval(self, evidence: Evidence, level: ConfidenceLevel) -> Interval:
        """Return each slice's value, standard error and confidence interval."""
        clustered = self._variance(evidence) if self._has_clusters(evidence) else None
        return self.interval_of(self.estimate(evidence.sums), clustered, level)

    def interval_of(
        self,
        found: Estimate,
        clustered: ClusteredVariance | None,
        level: ConfidenceLevel,
        variant: str | None = None,
    ) -> Interval:
        """Return an estimate's interval, widened by the design effect of any clustered variance."""
        if clustered is None:
            return Interval(found.value, found.se, *self.bounds(found, level, variant))
        level = level.under(self._design_effect(clustered, found))
        return Interval(
            found.value, np.sqrt(clustered.variance), *self.bounds(found, level, variant)
        )

    def on_link_scale(self, evidence: Evidence) -> Estimate:
        """Return each slice's value and standard error on the link scale, with its weight."""
        value, _, low, high = map(self.scale.link, self.interval(evidence, ConfidenceLevel(ONE_SE)))
        return Estimate(value, (high - low) / 2, self.sizes.information(evidence.sums))

    def cluster_variance(self, evidence: Evidence) -> tuple[ClusteredVariance, Estimate] | None:
        """Return the cluster-robust variance and the independent estimate; None if unclustered."""
        if not self._has_clusters(evidence):
            return None
        found = self.estimate(evidence.sums)._replace(size=self._n_observations(evidence.sums))
        return self._variance(evidence), found

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        """Test each slice against its reference group, as two samples."""
        own, other = self._sides(evidence, others)
        if self._has_clusters(evidence):
            level = level.under(self._gap_design_effect(evidence, others, own, other))
        test = self._gap_test(own, other, level).under(level)
        return Gap(other.estimate.value, other.too_small, test)

    def paired(
        self, evidence: Evidence, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Test the `difference` between this model and a baseline, paired on rows."""
        if self._has_clusters(evidence):
            change = self._paired_difference(evidence.sums, baseline)
            level = level.under(self._design_effect(self._variance(evidence, baseline), change))
        return self._paired_test(evidence.sums, baseline, difference, level)

    def _paired_difference(self, sums: Sums, baseline: Baseline) -> Estimate:
        """Estimate the gain over a baseline, as if rows were independent."""
        return self.estimate(sums)

    def _paired_test(
        self, sums: Sums, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run the method's paired test. The base class has none, and gives NaN."""
        return Test.none(difference)

    def _has_clusters(self, evidence: Evidence) -> bool:
        return self.name is not None and self.clusters(evidence.rows) is not None

    def _design_effect(self, clustered: ClusteredVariance, independent: Estimate) -> DesignEffect:
        """Return the design effect (Kish 1965) of an estimate, but at least `min_design_effect`."""
        effect, df = design_effects.of_value(clustered, independent)
        return DesignEffect(np.maximum(effect, self.min_design_effect), df)

    def _gap_design_effect(
        self, evidence: Evidence, others: ReferenceGroups, own: Side, other: Side
    ) -> DesignEffect:
        """Return the design effect (Kish 1965) of each gap, from its cluster-robust variance."""
        sides = self._independent_estimate(own), self._independent_estimate(other)
        return design_effects.of_gap(self._contrast(evidence, others), *sides)

    def _independent_estimate(self, side: Side) -> Estimate:
        """Return a side's estimate, whose `size` is the number of rows behind its variance."""
        return side.estimate._replace(size=self._n_observations(side.sums))

    def _n_observations(self, sums: Sums) -> Floats:
        """Return the sample size behind the variance, from which the mean cluster size follows."""
        return self._size(sums)

    def _influences(
        self, evidence: Evidence, baseline: Baseline | None = None
    ) -> Iterator[tuple[slice, ClusterInfluences]]:
        """Yield each slicing's span among all slices, and its clusters' influences."""
        scored, ids = (
            [evidence.rows, *([baseline.rows] if baseline else [])],
            self.clusters(evidence.rows),
        )
        assert ids is not None
        values = self.row_values(evidence.rows, baseline)
        for span, rows in each_slicing(evidence, ids, scored, values, self.subgroups):
            terms = self.row_terms(rows, paired=baseline is not None)
            yield span, ClusterInfluences(rows.cells, terms, rows.threads)

    def _variance(self, evidence: Evidence, baseline: Baseline | None = None) -> ClusteredVariance:
        """Return the cluster-robust variance of each value, or of its gain over a baseline."""
        return ClusteredVariance.concat(
            found.own for _, found in self._influences(evidence, baseline)
        )

    def _contrast(self, evidence: Evidence, others: ReferenceGroups) -> Contrast:
        """Return the cluster-robust variances and covariance of each gap's two sides."""
        parts = [(f.own, *f.against(others.within(span))) for span, f in self._influences(evidence)]
        own, other, covariance = zip(*parts, strict=True)
        return Contrast(
            ClusteredVariance.concat(own),
            ClusteredVariance.concat(other),
            np.concatenate(covariance),
        )

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run the method's two-sample test. The base class has none, and gives NaN."""
        return Test.none(own.estimate.value)

    def _sides(self, evidence: Evidence, others: ReferenceGroups) -> tuple[Side, Side]:
        """Return the slices and their reference groups: pooled if sums add, else averaged."""
        own = self._side(evidence, evidence.sums)
        if isinstance(self.request.plan, Summed):
            return own, self._side(evidence, self._added(evidence, others))
        return own, self._mean_of_others(evidence, own, others)

    def _side(self, evidence: Evidence, sums: Sums, estimate: Estimate | None = None) -> Side:
        found = (estimate or self.estimate(sums))._replace(size=self._size(sums))
        return Side(found, sums, self.too_small(replace(evidence, sums=sums)))

    def _size(self, sums: Sums) -> Floats:
        """Return the effective sample size, by which a two-sample test pools variances."""
        return self.sizes.information(sums)

    def _weight_sum(self, sums: Sums) -> Floats:
        """Return each slice's weight in a mean of slices."""
        return sums["positives"] + sums["negatives"]

    def _additive(self) -> list[str]:
        """Return the names of the sums that add up across slices."""
        plans = (self.sizes.plan, *self.gap_plans())
        return [name for plan in plans if isinstance(plan, Summed) for name in plan.terms]

    def _added(
        self, evidence: Evidence, others: ReferenceGroups, counts: Booleans | bool = True
    ) -> Sums:
        """Return the reference groups' sums, over the slices where `counts` is true."""
        sums, ids = evidence.sums, evidence.rows.cluster
        added = {n: others.added(np.where(counts, sums[n], 0.0)) for n in set(self._additive())}
        if ids is None:
            return added
        return {**added, **cluster_counts(evidence, ids, self.sizes, others, counts)}

    @property
    def _must_pool_rows(self) -> bool:
        """Return whether a reference group's value needs its rows, as neither sums nor means do."""
        return not isinstance(self.request.plan, Summed) and self.request.entry.kind != "ranking"

    def _mean_of_others(self, evidence: Evidence, own: Side, others: ReferenceGroups) -> Side:
        """Estimate each reference group as the weighted mean of its slices, as in stratification.

        Pooling their rows would add pairs across slices. On a predictive feature those are easy
        pairs, and every slice would look worse than its complement.
        """
        value, se, size, bias, _ = own.estimate
        has_value = ~np.isnan(value)
        weight = np.where(has_value, self._weight_sum(own.sums), 0.0)
        weight = fill_nan(weight / (weight + others.rest(weight)), 0.0)
        variance = (weight * fill_nan(se, self.scale.largest_se(size))) ** 2
        total_weight, total, variance, bias = (
            others.added(fill_nan(part, 0.0))
            for part in (weight, weight * value, variance, weight * bias)
        )
        mean = self.request.entry.finished(total / total_weight)
        if self._must_pool_rows and others.is_rest.any():
            mean = np.where(others.is_rest, self._pooled_value_of_rest(evidence, others), mean)
        found = Estimate(mean, np.sqrt(variance) / total_weight, size, bias / total_weight)
        # A slice without a value adds nothing to a mean, so its rows do not count towards one.
        return self._side(evidence, self._added(evidence, others, has_value), found)

    def _pooled_value_of_rest(self, evidence: Evidence, others: ReferenceGroups) -> Floats:
        """Compute the metric on all rows outside each slice, with one sweep a slice."""
        assert isinstance(self.request.plan, Swept)
        sweep = Sweep([self.request.plan], evidence.rows.score.dtype)
        values = np.zeros(len(others.partners))
        for slicing, span in evidence.slicings():
            sliced = evidence.sliced(slicing)
            slices = sliced.slice_of_rows()
            for index in np.flatnonzero(others.is_rest[span]):
                inside = (slices == index).view(np.uint8)
                rest = sliced.held.ranked(evidence.rows, inside, 1, numbered=True)
                values[span.start + index] = self.request.value(sweep.sums(rest, 1))[0]
        return mask_unless(others.is_rest, values)
