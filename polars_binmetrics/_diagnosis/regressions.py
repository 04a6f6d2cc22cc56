"""Find where a model ranks worse than its baseline, by DeLong's paired test."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis import harm
from polars_binmetrics._diagnosis.examination import AUC, CLEARANCE, KIND_Z, Candidate, Examination
from polars_binmetrics._diagnosis.measuring import class_weights, comparison
from polars_binmetrics._diagnosis.ranking import Scanned
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._residuals.selection import MOST_TERMS
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.references import the_rest
from polars_binmetrics._study.study import Study

_LEAST_OVERALL, _LEAST_IN_A_SLICE = 0.005, 0.01


class _Drops(NamedTuple):
    """Tests of how far each slice's AUC lies below the baseline's. NaN marks an untested slice."""

    auc: Floats
    drop: Floats
    se: Floats
    p_value: Floats
    """It is one-sided."""
    beyond: Floats
    """The drop less that of the other slices."""
    se_beyond: Floats
    positives: Floats
    negatives: Floats

    @classmethod
    def of(cls, exam: Examination, study: Study, aside: Sequence[Region]) -> _Drops:
        question = exam.without(comparison(exam), aside)
        answer, weights = study.ask([question, class_weights(exam, question.measure)])
        auc, gain, z, p_value = answer.select("value", "difference", "z", "p_value").to_numpy().T
        is_tested = ~answer["either_small"].to_numpy() & ~np.isnan(p_value)
        se, (positives, negatives) = fill_nan(gain / z, 0.0), weights.to_numpy().T
        rest, size = the_rest(study.slices).rest, np.where(np.isnan(gain), 0, positives + negatives)
        elsewhere = fill_nan(-rest(size * fill_nan(gain, 0.0)) / rest(size), 0.0).clip(0)
        se_beyond = np.hypot(se, fill_nan(np.sqrt(rest((size * se) ** 2)) / rest(size), 0.0))
        drop, p_value = (mask_unless(is_tested, part) for part in (-gain, p_value / 2))
        return cls(auc, drop, se, p_value, drop - elsewhere, se_beyond, positives, negatives)

    def clears(self, least: float) -> Booleans:
        return np.asarray(self.drop - least > CLEARANCE * self.se)

    def harm(self, index: int) -> float:
        auc, weights = self.auc[index], (self.positives[index], self.negatives[index])
        return harm.of_ranking(*weights, auc, auc + self.drop[index])


def as_regression(exam: Examination, candidate: Candidate, aside: Sequence[Region]) -> Candidate:
    """Rename a region's standing fault if the baseline ranks better there, more than elsewhere."""
    if candidate.kind in ("change", "data") or not candidate.region:
        return candidate
    study = exam.sides(candidate.region)
    drops, own = _Drops.of(exam, study, aside), int(Parts.of(study.slices).value.arg_true()[0])
    is_new = min(drops.drop[own] / drops.se[own], drops.beyond[own] / drops.se_beyond[own]) > KIND_Z
    if not (is_new and drops.beyond[own] >= _LEAST_IN_A_SLICE):
        return candidate
    cost = max(candidate.harm, drops.harm(own))
    return candidate._replace(kind="regression", metric=AUC, harm=cost, figures=None)


def regressions(exam: Examination, scanned: Scanned, aside: Sequence[Region]) -> list[Candidate]:
    """Take the strongest regression, set its rows aside and repeat, until none or all rows."""
    found: list[Candidate] = []
    while len(found) < MOST_TERMS and all(candidate.region for candidate in found):
        drops = _Drops.of(exam, scanned.study, [*aside, *(c.region for c in found)])
        # The overall test is one among many, but the likeliest, so it gets half of the allowance.
        n_tests = np.where(np.arange(len(drops.drop)), 2 * np.isfinite(drops.drop[1:]).sum(), 2)
        if (index := _worst(drops, exam.family_alpha / n_tests, scanned.is_region)) is None:
            break
        p_adjusted = exam.adjusted(float(bonferroni(drops.p_value, n_tests)[index]))
        region = scanned.region(index)
        found.append(Candidate(region, "regression", AUC, p_adjusted, drops.harm(index)))
    return found


def _worst(drops: _Drops, alpha: Floats, is_region: Booleans) -> int | None:
    """Choose the slice whose drop from the baseline is the strongest finding, if any.

    A slice that is worse than an overall regression would make it comes before that regression.
    """
    is_real = (drops.p_value < alpha) & (drops.drop > 0)
    is_fault = is_real & drops.clears(_LEAST_IN_A_SLICE) & is_region
    if is_real[0]:
        least = np.maximum(_LEAST_IN_A_SLICE, (drops.drop - drops.beyond) / 2)
        is_fault &= tails.normal_p_value(drops.beyond / drops.se_beyond) / 2 < alpha
        is_fault &= drops.beyond - least > CLEARANCE * drops.se_beyond
    is_fault[0] = False
    if is_fault.any():
        # Not by z: where the two models are one, a parent's z is as large as its faulty child's.
        information = 1 / (1 / drops.positives + 1 / drops.negatives)
        return int(np.where(is_fault, drops.beyond.clip(0) ** 2 * information, -1).argmax())
    return 0 if is_real[0] and drops.clears(_LEAST_OVERALL)[0] else None
