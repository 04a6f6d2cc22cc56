"""A regression of the label on the score's logit. It iterates, so it needs all rows at once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from polars_binmetrics._kernel import logistic
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.grouping import Grouping
from polars_binmetrics._kernel.logistic import LogisticFit
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._rows.binary import Check


@dataclass(frozen=True)
class Fitted:
    """A logistic recalibration (Cox, 1958), whose value is the slope if that is free.

    Else the value is the intercept at a slope of 1, the calibration-in-the-large.
    """

    free_slope: bool
    checks: tuple[Check, ...]
    with_errors: bool = False

    @property
    def names(self) -> list[str]:
        return [
            f"{'free' if self.free_slope else 'offset'} fit {name}" for name in LogisticFit._fields
        ]

    def fit(self, sums: Sums) -> LogisticFit:
        return LogisticFit(*(sums[name] for name in self.names))

    def formula(self, sums: Sums) -> Floats:
        found = self.fit(sums)
        return found.slope if self.free_slope else found.intercept

    def sums(self, sample: Sample, threads: int) -> Sums:
        found = logistic.fit(
            sample, free_slope=self.free_slope, with_errors=self.with_errors, threads=threads
        )
        return dict(zip(self.names, found, strict=True))


def fits_among(plans: Iterable[object]) -> list[Fitted]:
    """Return each fit once, with its errors if any plan wants them."""
    fits = sorted((p for p in plans if isinstance(p, Fitted)), key=lambda plan: plan.with_errors)
    return list({plan.free_slope: plan for plan in fits}.values())


def grouped_sample(
    scores: Floats, positive: Booleans, weight: Floats | None, group_of_row: Integers, count: int
) -> Sample:
    """Bring rows in any order together by group. Those of group `count` are left out."""
    grouping = Grouping.of(group_of_row, count)
    weights = None if weight is None else grouping.listed(weight)
    return Sample(grouping.listed(scores), grouping.listed(positive), weights, grouping.offsets)
