"""Where a model ranks worse than its baseline, by DeLong's paired test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis import harm
from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.kinds import KIND_Z
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.search import MOST_ROUNDS, with_lead
from polars_binmetrics._diagnosis.signs import clears
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.calibration import RATIO
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._study.questions import Comparison, FromSums
from polars_binmetrics._study.references import the_rest

_LEAST_OVERALL, _LEAST_IN_A_SLICE = 0.005, 0.01


class Drops(NamedTuple):
    """Tests of how far each slice's AUC lies below the baseline's."""

    auc: Floats
    drop: Floats
    z: Floats
    p_adjusted: Floats
    beyond: Floats
    """The drop less that of the other slices."""
    z_beyond: Floats
    p_beyond: Floats
    positives: Floats
    negatives: Floats

    def lead(self, index: int, aside: Sequence[Region]) -> Lead:
        auc, drop = float(self.auc[index]), float(self.drop[index])
        cost = harm.of_ranking(self.positives[index], self.negatives[index], auc, auc + drop)
        return Lead(
            Region(index), "regression", AUC, float(self.p_adjusted[index]), drop, cost, aside
        )


def comparison(exam: Examination, aside: Sequence[Region] = ()) -> Comparison:
    assert exam.baseline is not None
    regions = exam.regions
    (found,) = regions.study.comparisons(exam.model, exam.baseline, exam.confidence, [AUC])
    return regions.without(found, aside)


def with_regressions(exam: Examination, leads: Sequence[Lead]) -> list[Lead]:
    """Relabel the leads that the baseline is free of as regressions, and add further ones."""
    drops = _drops(exam, [])
    found: list[Lead] = []
    for lead in leads:
        found = with_lead(found, _renamed(lead, drops), exam.regions)
    for _ in range(MOST_ROUNDS):
        if aside := [lead.region for lead in found]:
            drops = _drops(exam, aside)
        if (index := _worst(drops, exam.alpha)) is None:
            break
        found = with_lead(found, drops.lead(index, aside), exam.regions)
        if index == 0:
            break
    return found


def _renamed(lead: Lead, drops: Drops) -> Lead:
    index = lead.region.slice
    is_new = min(drops.z[index], drops.z_beyond[index]) > KIND_Z
    if lead.kind == "change" or lead.metric == RATIO or not is_new:
        return lead
    if drops.beyond[index] < _LEAST_IN_A_SLICE:
        return lead
    return lead._replace(kind="regression", metric=AUC, size=float(drops.drop[index]))


def _worst(drops: Drops, alpha: float) -> int | None:
    """A slice that is worse than an overall regression would make it comes before that."""
    is_real = (drops.p_adjusted < alpha) & (drops.drop > 0)
    is_fault = is_real & clears(drops.drop, drops.z, _LEAST_IN_A_SLICE)
    if is_real[0]:
        least = np.maximum(_LEAST_IN_A_SLICE, (drops.drop - drops.beyond) / 2)
        is_fault &= (drops.p_beyond < alpha) & (drops.beyond > 0)
        is_fault &= clears(drops.beyond, drops.z_beyond, least)
    is_fault[0] = False
    if is_fault.any():
        # Not by z: where the two models are one, a parent's z is as large as its faulty child's.
        information = 1 / (1 / drops.positives + 1 / drops.negatives)
        return int(np.where(is_fault, drops.beyond.clip(0) ** 2 * information, -1).argmax())
    return 0 if is_real[0] and clears(drops.drop, drops.z, _LEAST_OVERALL)[0] else None


def _weight_sums(sums: Sums) -> Sums:
    return {name: sums[name] for name in ("positives", "negatives")}


def _drops(exam: Examination, aside: Sequence[Region]) -> Drops:
    question = comparison(exam, aside)
    weighed = FromSums(question.measure, [question.measure.request.plan], _weight_sums)
    answer, weight_sums = exam.regions.study.ask([question, weighed])
    auc, difference, z, p_value = answer.select("value", "difference", "z", "p_value").to_numpy().T
    p_value = mask_unless(~answer["either_small"].to_numpy(), p_value)
    drop, se, (positives, negatives) = (
        -difference,
        fill_nan(difference / z, 0.0),
        weight_sums.to_numpy().T,
    )
    rest = the_rest(exam.regions.slices).rest
    weight_sum = np.where(np.isnan(drop), 0.0, positives + negatives)
    elsewhere = fill_nan(rest(weight_sum * fill_nan(drop, 0.0)) / rest(weight_sum), 0.0).clip(0)
    spread = np.hypot(se, fill_nan(np.sqrt(rest((weight_sum * se) ** 2)) / rest(weight_sum), 0.0))
    z_beyond = (drop - elsewhere) / spread
    # The overall test is one among many, but the likeliest, so it gets half of the allowance.
    n_tests = np.where(np.arange(len(drop)) == 0, 2, 2 * (~np.isnan(p_value[1:])).sum())
    p_adjusted, p_beyond = (
        exam.adjusted(bonferroni(p / 2, n_tests), 1)
        for p in (p_value, np.maximum(p_value, tails.normal_p_value(z_beyond)))
    )
    z = mask_unless(~np.isnan(p_value), -z)
    return Drops(
        auc, drop, z, p_adjusted, drop - elsewhere, z_beyond, p_beyond, positives, negatives
    )
