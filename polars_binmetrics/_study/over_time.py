"""Define the questions by which tests over time allow for the variance between periods."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._errors import InputNote
from polars_binmetrics._inference.critical_values import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.heterogeneity import Heterogeneity
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._kernel.arrays import Booleans
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.questions import Gaps, Measure, Results, job_of
from polars_binmetrics._study.slices import Slices

# A spread is wide from this standard deviation on the link scale, if its variance is also this many
# times a period's own.
_WIDE, _MOSTLY = 0.25, 4.0


@dataclass(frozen=True, eq=False)
class OnLinkScale:
    """This question gives each slice's `value` and `variance` on the link scale, and a `weight`.

    Rows count as independent, so clusters that lie within periods show as variance between them.
    """

    measure: Measure
    purpose: Purpose = "interval"

    @property
    def jobs(self) -> list[Job]:
        return [job_of(self._plain, *self._plain.method.interval_plans())]

    def answer(self, results: Results) -> pl.DataFrame:
        method, evidence = self._plain.method, results.evidence(self._plain)
        value, se, weight, *_ = method.on_link_scale(evidence)
        variance = mask_unless(~method.too_small(evidence), se**2)
        return pl.DataFrame({"value": value, "variance": variance, "weight": fill_nan(weight, 0.0)})

    @cached_property
    def _plain(self) -> Measure:
        return self.measure.without_clusters()


def heterogeneity_of(
    answer: pl.DataFrame, parts: Parts, is_used: Booleans, is_settled: Booleans | bool = False
) -> Heterogeneity:
    """Estimate the variance between periods from an `OnLinkScale` answer for `parts`."""
    value, variance, weight = (column.to_numpy() for column in answer)
    return Heterogeneity.of(value, variance, weight * is_used, parts.offsets, is_settled)


class WideSpread(InputNote):
    pass


def wide_spread(
    measure: Measure, found: Heterogeneity, answer: pl.DataFrame, parts: Parts
) -> list[InputNote]:
    """Return a note if a slice's periods differ so much that only gross changes can be found."""
    is_wide = (found.variance > _WIDE**2) & (
        found.variance > _MOSTLY * answer["variance"].to_numpy()
    )
    if not (is_wide.any() and measure.needs_label):
        return []
    where = parts.wholes.described["slice"][int(parts.whole[is_wide.argmax()])]
    cause = (
        f"the {measure.request.name} of {measure.model!r} differs widely from period to period "
        f"({where}), so the tests pass over all but gross changes"
    )
    return [WideSpread(cause, "look at the values themselves: a fault may come and go")]


@dataclass(frozen=True, eq=False)
class GapsOverTime:
    """This question answers as `gaps` does, under the design effect of differing periods.

    Clusters may cause that effect or add to it, so with them the more cautious of two tests counts.
    """

    gaps: Gaps
    design_effect: Callable[[Slices], DesignEffect]
    purpose: Purpose = "gap"

    @property
    def measure(self) -> Measure:
        return self.gaps.measure

    @property
    def jobs(self) -> list[Job]:
        return [*self.gaps.jobs, *self._plain.jobs]

    def answer(self, results: Results) -> pl.DataFrame:
        design_effect = self.design_effect(results.slices)
        level = ConfidenceLevel(self.gaps.confidence, design_effect)
        widened = self._plain.at_level(results, level)
        if self.measure.rows.cluster is None:
            return widened
        clustered = self.gaps.answer(results)
        is_weaker = pl.Series(np.greater(design_effect.effect, 1)) & (
            widened["p_value"] > clustered["p_value"]
        )
        return clustered.with_columns(
            widened[name].zip_with(is_weaker.fill_null(False), clustered[name])
            for name in ("ci_low", "ci_high", "p_value", "z")
        )

    @cached_property
    def _plain(self) -> Gaps:
        return replace(self.gaps, measure=self.measure.without_clusters())
