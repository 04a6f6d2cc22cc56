"""A metric's interval, its test against other slices, and its test against another model.

Tests against other slices must hold far out in the tail, where a correction for hundreds of slices
reads them. A small slice's own standard error does not: it shrinks just when the slice is extreme
by luck. So each test uses what the two sides say together about the spread.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from polars_binmetrics._inference.estimate import Bounds, Estimate, Interval, Test, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import Level
from polars_binmetrics._inference.misplacements import PairedSweep
from polars_binmetrics._inference.others import Others
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._inference.sizes import Sizes
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, only_if, or_else
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.swept import Sweep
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


class Rival(NamedTuple):
    """The other model of a pair, on the rows that both scored. Its threshold may differ."""

    request: Request
    rows: Rows


@dataclass(frozen=True, eq=False)
class Method:
    """This base class gives values alone, for metrics whose bias no interval could allow for."""

    request: Request
    sampling: Sampling

    name: ClassVar[str | None] = None
    """As `ci_method` shows it."""
    rows_needed_for: ClassVar[str] = "a sort of all other rows for each slice"
    variants: ClassVar[Sequence[str]] = ()
    """What `ci` takes as `method`, the default first. Only a closed form has any."""

    @property
    def sizes(self) -> Sizes:
        return Sizes.of(self.request, self.sampling)

    @property
    def scale(self) -> Scale:
        return Scale(self.request.entry.low, self.request.entry.high)

    def needs_rows(self, purpose: Purpose) -> bool:
        """Whether sums are not enough, so that the work cannot be done in pieces."""
        return purpose == "gap" and self._is_neither_added_nor_averaged

    def resamples(self, purpose: Purpose) -> bool:
        return False

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan]

    def gap_plans(self) -> Sequence[Plan]:
        return self.interval_plans()

    def paired_plans(self, rival: Rival) -> Sequence[Plan | PairedSweep]:
        return []

    def estimate(self, sums: Sums) -> Estimate:
        value = self.request.value(sums)
        return Estimate(value, undefined(value), undefined(value))

    def bounds(self, estimate: Estimate, level: Level, variant: str | None = None) -> Bounds:
        return self.scale.bounds(estimate, level)

    def interval(self, evidence: Evidence, level: Level) -> Interval:
        found = self.estimate(evidence.sums)
        return Interval(found.value, found.se, *self.bounds(found, level))

    def gap(self, evidence: Evidence, others: Others, level: Level) -> Gap:
        own, other = self._sides(evidence, others)
        return Gap(other.estimate.value, other.too_small, self._gap_test(own, other, level))

    def paired(self, evidence: Evidence, rival: Rival, difference: Floats, level: Level) -> Test:
        return Test.none(difference)

    def _gap_test(self, own: Side, other: Side, level: Level) -> Test:
        return Test.none(own.estimate.value)

    def _sides(self, evidence: Evidence, others: Others) -> tuple[Side, Side]:
        own = self._side(evidence, evidence.sums)
        if isinstance(self.request.plan, Summed):
            return own, self._side(evidence, self._added(evidence, others))
        return own, self._averaged(evidence, own, others)

    def _side(self, evidence: Evidence, sums: Sums, estimate: Estimate | None = None) -> Side:
        found = (estimate or self.estimate(sums))._replace(size=self.sizes.information(sums))
        return Side(found, sums, self.sizes.too_small(sums, evidence.min_per_class))

    def _added(self, evidence: Evidence, others: Others, counts: Booleans | bool = True) -> Sums:
        plans = (self.sizes.plan, *self.gap_plans())
        names = {name for plan in plans if isinstance(plan, Summed) for name in plan.terms}
        return {name: others.added(np.where(counts, evidence.sums[name], 0.0)) for name in names}

    @property
    def _is_neither_added_nor_averaged(self) -> bool:
        return not isinstance(self.request.plan, Summed) and self.request.entry.kind != "ranking"

    def _averaged(self, evidence: Evidence, own: Side, others: Others) -> Side:
        """The other slices' mean value.

        Pooling their rows would add pairs across slices. On a predictive feature those are easy
        pairs, and every slice would look worse than its complement.
        """
        value, se, size, bias = own.estimate
        has_value = ~np.isnan(value)
        mass = np.where(has_value, own.sums["positives"] + own.sums["negatives"], 0.0)
        mass = or_else(mass / (mass + others.rest(mass)), 0.0)
        variance = (mass * or_else(se, self.scale.widest_se(size))) ** 2
        whole, total, variance, bias = (
            others.added(or_else(part, 0.0)) for part in (mass, mass * value, variance, mass * bias)
        )
        mean = self.request.entry.finished(total / whole)
        if self._is_neither_added_nor_averaged and others.is_rest.any():
            mean = np.where(others.is_rest, self._of_all_other_rows(evidence, others), mean)
        found = Estimate(mean, np.sqrt(variance) / whole, size, bias / whole)
        # A slice without a value adds nothing to a mean, so its rows do not count towards one.
        return self._side(evidence, self._added(evidence, others, has_value), found)

    def _of_all_other_rows(self, evidence: Evidence, others: Others) -> Floats:
        assert not isinstance(self.request.plan, Summed)
        sweep, sliced = Sweep([self.request.plan], evidence.rows.score.dtype), evidence.sliced
        values = np.zeros(len(others.partners))
        for slicing, span in evidence.slicings():
            slices = sliced.slice_of_rows(slicing)
            for index in np.flatnonzero(others.is_rest[span]):
                inside = (slices == index).view(np.uint8)
                rest = sliced.held.ranked(evidence.rows, inside, 1, numbered=True)
                values[span.start + index] = self.request.value(sweep.sums(rest, 1))[0]
        return only_if(others.is_rest, values)
