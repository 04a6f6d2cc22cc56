"""A metric's interval, its test against other slices, and its test against another model.

Tests against other slices must hold far out in the tail, where a correction for hundreds of slices
reads them. A small slice's own standard error does not: it shrinks just when the slice is extreme
by luck. So each test uses what the two sides say together about the spread.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference import design_effects
from polars_binmetrics._inference.clustered import ClusteredRows, cluster_counts, each_slicing
from polars_binmetrics._inference.clusters import Influences, RowTerms, Variance
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.design_effects import Contrast
from polars_binmetrics._inference.estimate import Bounds, Estimate, Interval, Test, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import ConfidenceLevel, DesignEffect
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


class Side(NamedTuple):
    estimate: Estimate
    sums: Sums
    too_small: Booleans


class Gap(NamedTuple):
    reference_value: Floats
    other_too_small: Booleans
    test: Test


class Baseline(NamedTuple):
    """The other model of a pair, on the rows that both scored. Its threshold may differ."""

    request: Request
    rows: Rows


@dataclass(frozen=True, eq=False)
class Method:
    """This base class gives values alone, for metrics whose bias no interval could allow for."""

    request: Request
    sampling: Sampling

    name: ClassVar[str | None] = None
    """As `ci_method` shows it, unless `interval_names` tells slices apart."""
    rows_needed_for: ClassVar[str] = "a sort of all other rows for each slice"
    variants: ClassVar[Sequence[str]] = ()
    """What `ci` takes as `method`, the default first. Only a closed form has any."""
    least_effect: ClassVar[float] = 0.0
    """1 if the bounds lean little on the spread that was seen, so clusters may not narrow them."""

    @property
    def sizes(self) -> Sizes:
        return Sizes.of(self.request, self.sampling)

    @property
    def scale(self) -> Scale:
        return Scale(self.request.entry.low, self.request.entry.high)

    @property
    def subgroups(self) -> pl.Expr | None:
        """The ids of the groups within which the metric ranks, if it has any."""
        return None

    def clusters(self, rows: Rows) -> pl.Expr | None:
        return rows.cluster

    def needs_rows(self, purpose: Purpose) -> bool:
        """Whether sums are not enough, so that the work cannot be done in pieces."""
        return purpose == "gap" and self._is_neither_added_nor_averaged

    def resamples(self, purpose: Purpose) -> bool:
        return False

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan]

    def gap_plans(self) -> Sequence[Plan]:
        return self.interval_plans()

    def paired_plans(self, rival: Baseline) -> Sequence[Plan | PairedSweep]:
        return []

    def estimate(self, sums: Sums) -> Estimate:
        value = self.request.value(sums)
        return Estimate(value, undefined(value), undefined(value))

    def bounds(
        self, estimate: Estimate, level: ConfidenceLevel, variant: str | None = None
    ) -> Bounds:
        return self.scale.bounds(estimate, level)

    def row_values(self, rows: Rows, rival: Baseline | None) -> Sequence[pl.Expr]:
        """What `row_terms` reads of each row."""
        return []

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """The metric, or its gain over a rival, as a mean over rows. Here, only their weights."""
        needs = self.request.entry.needs
        if needs in ("positives", "negatives"):
            return RowTerms(None, rows.weighted(rows.positive == (needs == "positives")))
        return RowTerms(None, rows.weight, rows.positive if needs == "both" else None)

    def with_cluster_counts(self, evidence: Evidence) -> Evidence:
        if (ids := evidence.rows.cluster) is None:
            return evidence
        return replace(
            evidence, sums={**evidence.sums, **cluster_counts(evidence, ids, self.sizes)}
        )

    def too_small(self, evidence: Evidence) -> Booleans:
        return self.sizes.too_small(evidence.sums, evidence.min_per_class)

    def interval_names(self, evidence: Evidence) -> pl.Expr:
        """Each slice's `ci_method`."""
        return pl.lit(self.name, pl.String)

    def interval(self, evidence: Evidence, level: ConfidenceLevel) -> Interval:
        clustered = self._variance(evidence) if self._has_clusters(evidence) else None
        return self.interval_of(self.estimate(evidence.sums), clustered, level)

    def interval_of(
        self,
        found: Estimate,
        clustered: Variance | None,
        level: ConfidenceLevel,
        variant: str | None = None,
    ) -> Interval:
        if clustered is None:
            return Interval(found.value, found.se, *self.bounds(found, level, variant))
        level = level.under(self._dependence(clustered, found))
        return Interval(
            found.value, np.sqrt(clustered.variance), *self.bounds(found, level, variant)
        )

    def design(self, evidence: Evidence) -> tuple[Variance, Estimate] | None:
        """With clusters: their variance, and the estimate as if rows were independent."""
        if not self._has_clusters(evidence):
            return None
        found = self.estimate(evidence.sums)._replace(size=self._rows_behind(evidence.sums))
        return self._variance(evidence), found

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        own, other = self._sides(evidence, others)
        if self._has_clusters(evidence):
            level = level.under(self._gap_dependence(evidence, others, own, other))
        test = self._gap_test(own, other, level).under(level)
        return Gap(other.estimate.value, other.too_small, test)

    def dependence(self, evidence: Evidence, others: ReferenceGroups | None) -> DesignEffect:
        """What clusters do to each slice's gap or, without `others`, to its value."""
        if others is not None:
            return self._gap_dependence(evidence, others, *self._sides(evidence, others))
        return self._dependence(self._variance(evidence), self.estimate(evidence.sums))

    def paired(
        self, evidence: Evidence, rival: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        if self._has_clusters(evidence):
            change = self._change(evidence.sums, rival)
            level = level.under(self._dependence(self._variance(evidence, rival), change))
        return self._paired_test(evidence.sums, rival, difference, level)

    def _change(self, sums: Sums, rival: Baseline) -> Estimate:
        """The gain over a rival, if rows were independent."""
        return self.estimate(sums)

    def _paired_test(
        self, sums: Sums, rival: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        return Test.none(difference)

    def _has_clusters(self, evidence: Evidence) -> bool:
        return self.name is not None and self.clusters(evidence.rows) is not None

    def _dependence(self, clustered: Variance, independent: Estimate) -> DesignEffect:
        effect, df = design_effects.of_value(clustered, independent)
        return DesignEffect(np.maximum(effect, self.least_effect), df)

    def _gap_dependence(
        self, evidence: Evidence, others: ReferenceGroups, own: Side, other: Side
    ) -> DesignEffect:
        sides = self._independent(own), self._independent(other)
        return design_effects.of_gap(self._contrast(evidence, others), *sides)

    def _independent(self, side: Side) -> Estimate:
        """With the number of rows that its variance rests on."""
        return side.estimate._replace(size=self._rows_behind(side.sums))

    def _rows_behind(self, sums: Sums) -> Floats:
        return self._size(sums)

    def _influences(
        self, evidence: Evidence, rival: Baseline | None = None
    ) -> Iterator[tuple[slice, Influences]]:
        scored, ids = (
            [evidence.rows, *([rival.rows] if rival else [])],
            self.clusters(evidence.rows),
        )
        assert ids is not None
        values = self.row_values(evidence.rows, rival)
        for span, rows in each_slicing(evidence, ids, scored, values, self.subgroups):
            terms = self.row_terms(rows, paired=rival is not None)
            yield span, Influences(rows.cells, terms, rows.threads)

    def _variance(self, evidence: Evidence, rival: Baseline | None = None) -> Variance:
        return design_effects.concat_sums(
            found.own for _, found in self._influences(evidence, rival)
        )

    def _contrast(self, evidence: Evidence, others: ReferenceGroups) -> Contrast:
        parts = [(f.own, *f.against(others.within(span))) for span, f in self._influences(evidence)]
        own, other, covariance = zip(*parts, strict=True)
        return Contrast(
            design_effects.concat_sums(own),
            design_effects.concat_sums(other),
            np.concatenate(covariance),
        )

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        return Test.none(own.estimate.value)

    def _sides(self, evidence: Evidence, others: ReferenceGroups) -> tuple[Side, Side]:
        own = self._side(evidence, evidence.sums)
        if isinstance(self.request.plan, Summed):
            return own, self._side(evidence, self._added(evidence, others))
        return own, self._averaged(evidence, own, others)

    def _side(self, evidence: Evidence, sums: Sums, estimate: Estimate | None = None) -> Side:
        found = (estimate or self.estimate(sums))._replace(size=self._size(sums))
        return Side(found, sums, self.too_small(replace(evidence, sums=sums)))

    def _size(self, sums: Sums) -> Floats:
        return self.sizes.information(sums)

    def _weight_sum(self, sums: Sums) -> Floats:
        """A slice's weight in a mean of slices."""
        return sums["positives"] + sums["negatives"]

    def _additive(self) -> list[str]:
        plans = (self.sizes.plan, *self.gap_plans())
        return [name for plan in plans if isinstance(plan, Summed) for name in plan.terms]

    def _added(
        self, evidence: Evidence, others: ReferenceGroups, counts: Booleans | bool = True
    ) -> Sums:
        """The other side's sums, over the slices where `counts`."""
        sums, ids = evidence.sums, evidence.rows.cluster
        added = {n: others.added(np.where(counts, sums[n], 0.0)) for n in set(self._additive())}
        if ids is None:
            return added
        return {**added, **cluster_counts(evidence, ids, self.sizes, others, counts)}

    @property
    def _is_neither_added_nor_averaged(self) -> bool:
        return not isinstance(self.request.plan, Summed) and self.request.entry.kind != "ranking"

    def _averaged(self, evidence: Evidence, own: Side, others: ReferenceGroups) -> Side:
        """The other slices' mean value.

        Pooling their rows would add pairs across slices. On a predictive feature those are easy
        pairs, and every slice would look worse than its complement.
        """
        value, se, size, bias, _ = own.estimate
        has_value = ~np.isnan(value)
        weight_sum = np.where(has_value, self._weight_sum(own.sums), 0.0)
        weight_sum = fill_nan(weight_sum / (weight_sum + others.rest(weight_sum)), 0.0)
        variance = (weight_sum * fill_nan(se, self.scale.widest_se(size))) ** 2
        whole, total, variance, bias = (
            others.added(fill_nan(part, 0.0))
            for part in (weight_sum, weight_sum * value, variance, weight_sum * bias)
        )
        mean = self.request.entry.finished(total / whole)
        if self._is_neither_added_nor_averaged and others.is_rest.any():
            mean = np.where(others.is_rest, self._of_all_other_rows(evidence, others), mean)
        found = Estimate(mean, np.sqrt(variance) / whole, size, bias / whole)
        # A slice without a value adds nothing to a mean, so its rows do not count towards one.
        return self._side(evidence, self._added(evidence, others, has_value), found)

    def _of_all_other_rows(self, evidence: Evidence, others: ReferenceGroups) -> Floats:
        assert isinstance(self.request.plan, Swept)
        sweep, sliced = Sweep([self.request.plan], evidence.rows.score.dtype), evidence.sliced
        values = np.zeros(len(others.partners))
        for slicing, span in evidence.slicings():
            slices = sliced.slice_of_rows(slicing)
            for index in np.flatnonzero(others.is_rest[span]):
                inside = (slices == index).view(np.uint8)
                rest = sliced.held.ranked(evidence.rows, inside, 1, numbered=True)
                values[span.start + index] = self.request.value(sweep.sums(rest, 1))[0]
        return mask_unless(others.is_rest, values)
