"""Compute adverse impact ratios: each slice's favourable rate over the most favoured slice's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from polars_binmetrics._errors import InputNote
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._inference.rate_ratios import RateRatio
from polars_binmetrics._kernel.arrays import group_sums
from polars_binmetrics._metrics.entry import Proportion
from polars_binmetrics._reductions.counts import counted
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import BetweenSlices, Gaps, Measure, Results, job_of
from polars_binmetrics._study.references import Reference, named_reference
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import WORKING_COLUMNS, DecisionRule
from polars_binmetrics._wording import count

# Rates and shares that are equal on paper may differ by this much.
_ROUNDING = 1e-12
FOUR_FIFTHS = 0.8
# A reference is tiny with fewer rows than this, beside a slice that has this many times as many.
_FEW_ROWS, _TIMES_LARGER = 400, 10

Favorable = Literal["high", "low"]


class SmallReference(InputNote):
    pass


def impact_table(
    study: Study,
    measures: Sequence[Measure],
    rule: DecisionRule,
    favorable: Favorable,
    reference: Reference = None,
    min_share: float = 0.0,
    min_ratio: float = FOUR_FIFTHS,
) -> pl.DataFrame:
    """Return the table of `impact_ratios`, given measures of `selection_rate`.

    The study must have no overall slicing.
    """
    favoured = [m if favorable == "high" else _not_selected(m) for m in measures]
    answers = study.ask([ImpactRatios(m, rule.confidence, reference, min_share) for m in favoured])
    table = study.table(list(map(rule.with_p_adjusted, answers)))
    table = table.with_columns(verdict=_verdict(rule.confidence, min_ratio))
    return table.drop("metric", "n_positive", "difference", *WORKING_COLUMNS)


def protected_impact(
    study: Study, models: Sequence[Model], favorable: Favorable, confidence: float
) -> pl.DataFrame:
    """Return the impact ratios of the protected slicings, on every scored row, labelled or not."""
    rates = [rate for model in models for rate in study.measures(model, ["selection_rate"])]
    measures = [rate.on(rate.rows.with_unlabelled()) for rate in rates]
    rule = DecisionRule(confidence, "holm", None)
    return impact_table(study.on(study.inputs.protected), measures, rule, favorable)


def warn_of_small_references(table: pl.DataFrame, named: Reference) -> None:
    """Warn of a tiny slice that was picked as the reference: all ratios share its uncertainty."""
    n, group = pl.col("n"), ("slice_by", "model")
    is_tiny = (n < _FEW_ROWS) & (n * _TIMES_LARGER <= n.max().over(group))
    is_named = pl.any_horizontal(
        False, *(pl.col("keys").struct.field(name).is_not_null() for name in named or ())
    )
    tiny = table.filter(is_tiny, ~is_named, verdict="reference")
    if tiny.height:
        row = tiny.row(0, named=True)
        SmallReference(
            f"the most favoured slice, {row['slice']}, has only {count(row['n'])} rows, so real "
            "disparities among the others may come out inconclusive",
            "pass min_share, such as 0.02, to pick a larger one, or name the reference",
        ).warn()


def _not_selected(measure: Measure) -> Measure:
    """Turn the share of rows at or above the threshold into the share below it."""
    request = measure.request
    assert isinstance(request.counts_formula, Proportion) and request.threshold is not None
    share = Proportion(request.counts_formula.misses, request.counts_formula.hits)
    request = replace(request, plan=counted(share, request.threshold), counts_formula=share)
    return replace(measure, method=replace(measure.method, request=request))


@dataclass(frozen=True, eq=False)
class ImpactRatios(BetweenSlices):
    """This question estimates each slice's rate ratio to a reference, and tests it against 1.

    The answer is that of `Gaps`, but its bounds are the ratio's. A slicing without a named
    reference takes the slice with the highest rate, and `RateRatio` corrects for that selection.
    """

    measure: Measure
    confidence: float
    reference: Reference
    min_share: float
    purpose: Purpose = "gap"

    @property
    def jobs(self) -> list[Job]:
        total = Summed(WEIGHT_SUM, lambda sums: sums["weight_sum"])
        return [job_of(self.measure, total, *self.measure.method.gap_plans())]

    def answer(self, results: Results) -> pl.DataFrame:
        """Pick each slicing's reference, and run Fisher's exact test of every rate against it."""
        measure, slices = self.measure, results.slices
        sums, slicing = results.evidence(measure).sums, slices.slicing_of
        rate, weight_sum = measure.request.value(sums), sums["weight_sum"]
        share = weight_sum / group_sums(weight_sum, slices.offsets)[slicing]
        is_candidate = ~(results.too_small(measure) | slices.any_key(_is_missing) | np.isnan(rate))
        is_candidate &= share >= self.min_share - _ROUNDING
        order = np.lexsort((-weight_sum, -rate.round(12), ~is_candidate, slicing))
        highest = order[slices.offsets[:-1]]
        picked = np.where(is_candidate[highest], highest, NOBODY)[slicing]
        named = named_reference(slices, self.reference or {})
        others = ReferenceGroups(slicing, np.where(named.is_rest, picked, named.partners))
        candidates = np.where(named.is_rest, group_sums(is_candidate, slices.offsets)[slicing], 1.0)
        method = RateRatio(measure.request, measure.method.sampling, candidates)
        gaps = Gaps(replace(measure, method=method), self.confidence, lambda _: others)
        bounds = pl.when(~pl.col("is_reference")).then(pl.col("ci_low", "ci_high"))
        return gaps.answer(results).with_columns(bounds)


def _verdict(confidence: float, min_ratio: float) -> pl.Expr:
    """Apply the four-fifths rule at `min_ratio`, together with a test of significance."""
    is_low = pl.col("ratio") < min_ratio - _ROUNDING
    return (
        pl.when("is_reference")
        .then(pl.lit("reference"))
        .when("either_small")
        .then(pl.lit("too small"))
        .when(is_low & (pl.col("p_adjusted") < 1 - confidence))
        .then(pl.lit("adverse"))
        .when(pl.col("ci_low") >= min_ratio)
        .then(pl.lit("within"))
        .otherwise(pl.lit("inconclusive"))
    )


def _is_missing(_key: Key, values: pl.Series) -> pl.Series:
    return (values.fill_nan(None) if values.dtype.is_float() else values).is_null()
