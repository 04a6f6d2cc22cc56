"""Read a fault's kind, and the metric that shows it, from its terms in the residual model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.attribution import reference_of
from polars_binmetrics._diagnosis.examination import (
    AUC,
    CHANCE,
    ECE,
    FEW_SCORES,
    KIND_Z,
    LOG_LOSS,
    MEAN,
    PREVALENCE,
    SD,
    Candidate,
    Examination,
)
from polars_binmetrics._diagnosis.grouping import Group
from polars_binmetrics._diagnosis.measuring import figures, on_both_sides, score_moments
from polars_binmetrics._diagnosis.ranking import AucGap
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel, Residuals
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._residuals.selection import Selection
from polars_binmetrics._study.questions import Values

SHOWN = np.log(1.1)
"""A slope or a ratio shows a fault if its log is this far from 0, and from its reference's."""
# Scores that keep less than this share of their slope have lost their meaning.
_FLAT = 0.5
# Scores are on another scale if they spread this many times as much or as little, or lie this many
# standard deviations off. Probabilities are if they are too low by the second factor.
_OTHER_SCALE, _OTHER_UNIT = 5.0, 20.0


class RegionCorrection(NamedTuple):
    """What some terms do to a region's scores. Log odds are weighted by Fisher information."""

    level: float
    """The mean that they add to the log odds."""
    spread: float
    """The standard deviation of what they add."""
    slope: float
    """The corrected log odds' slope on the uncorrected."""
    error: float
    """The mean absolute change in probability."""
    entropy: float
    """The summed entropy that they add: the knowledge that the scores claimed and did not have."""
    weight: float
    observed: float
    """The share of positives."""
    expected: float
    """The share of positives that the scores claim."""

    @classmethod
    def of(cls, selection: Selection, model: ResidualModel, group: Group) -> RegionCorrection:
        cells = selection.cells(*model.terms, RegionTerm(group.region))
        claim = reference_of(model, is_mapped=selection.keeps_overall)
        v, *moments, weight, error, entropy, observed, expected = cells.gather(
            partial(_sums, model, claim, group), added
        )
        own, own_own, rest, rest_rest, own_rest = np.array(moments) / v
        slope = 1 + (own_rest - own * rest) / (rest_rest - rest**2)
        spread = np.sqrt(max(own_own - own**2, 0))
        shares = observed / weight, expected / weight
        return cls(own, spread, slope, error / weight, entropy, weight, *shares)


def named(
    exam: Examination,
    found: Candidate,
    correction: RegionCorrection,
    *,
    is_noisy: bool,
    aside: Sequence[Region],
) -> Candidate | None:
    """Give a fault its kind and metric. Its ranking is judged without the other faults, `aside`."""
    region, has_period = found.region, exam.coded.space.period_of(found.region) is not None
    found = found._replace(kind="change" if has_period else "calibration")
    if region:
        gap = AucGap.of(exam, region, exam.without(exam.measure(AUC), aside))
        # A feature's region may be one leaf of a tree, whose scores are rightly all the same.
        could_vary = has_period or not exam.coded.space.uses_features(region)
        if gap.value == CHANCE != gap.reference and could_vary and exam.n_scores > FEW_SCORES:
            return found._replace(kind="data", metric=AUC)
        if is_lower := gap.clears(exam, KIND_Z, lost=0.0):
            # The other slices rank better pooled than each alone, which is what the table shows.
            shown = figures(exam, region, AUC)["reference_value"].to_numpy().item()
            gap = gap._replace(reference=np.fmin(gap.reference, shown))
            is_lower = gap.clears(exam, KIND_Z, lost=0.0)
        if is_lower and (is_noisy or correction.slope < _FLAT or gap.clears(exam)):
            lost = min(gap.harm, max(correction.entropy, 0))
            kind = found.kind if has_period else "ranking"
            return found._replace(kind=kind, metric=AUC, harm=found.harm + lost)
    return (_of_probabilities if exam.is_probability else _of_other_scores)(exam, found, correction)


def _of_probabilities(
    exam: Examination, found: Candidate, correction: RegionCorrection
) -> Candidate:
    """Choose the first metric that shows the fault on all of its rows."""
    if found.region and correction.observed > _OTHER_UNIT * correction.expected:
        return found._replace(kind="data", metric=RATIO)
    for metric in (SLOPE, RATIO) if correction.spread > abs(correction.level) else (RATIO, SLOPE):
        row = figures(exam, found.region, metric).select("value", "reference_value")
        value, reference = row.to_numpy()[0]
        distance = np.abs(np.log((value / np.array([1, reference])).clip(1e-300)))
        # Where most rows are positive, even a large error leaves the ratio near 1.
        room = 1 - max(correction.observed - CHANCE, 0) / CHANCE if metric == RATIO else 1
        if distance[0] > SHOWN * room and not distance[1] <= SHOWN * room:
            if found.kind == "change" and abs(np.log(max(reference, 1e-300))) > distance[0]:
                # It was worse before, so it is a standing fault.
                standing = found._replace(region=found.region[:-1], kind="calibration")
                return _of_probabilities(exam, standing, correction)
            return found._replace(metric=metric)
    value, reference = figures(exam, found.region, ECE).select("value", "reference_value").row(0)
    if value - (reference or 0) > correction.error / 2:
        return found._replace(metric=ECE)
    loss = on_both_sides(exam, found.region, [Values(exam.measure(LOG_LOSS))])[0]["value"][0]
    return found._replace(metric=LOG_LOSS, figures=(loss, loss - found.harm / correction.weight))


def _of_other_scores(
    exam: Examination, found: Candidate, correction: RegionCorrection
) -> Candidate | None:
    """Name a region where the same score means another risk than elsewhere."""
    # Within one of a few grades, risks differ between segments even if the model is perfect.
    if not found.region or exam.n_scores <= FEW_SCORES:
        return None
    mean, sd = score_moments(exam, found.region)
    if abs(np.log(sd[0] / sd[1])) >= np.log(_OTHER_SCALE):
        return found._replace(kind="data", metric=SD, figures=(sd[0], sd[1]))
    if abs(mean[0] - mean[1]) >= _OTHER_SCALE * sd.max():
        return found._replace(kind="data", metric=MEAN, figures=(mean[0], mean[1]))
    if correction.spread > abs(correction.level):
        # Scores that are rightly wider have the same slope, and wrongly wider ones a flatter one.
        is_inflated = correction.slope < 1 and np.log(sd[0] / sd[1]) > SHOWN
        return found._replace(metric=SD, figures=(sd[0], sd[1])) if is_inflated else None
    shares = correction.observed, correction.expected
    return found._replace(metric=PREVALENCE, figures=shares)


def _sums(model: ResidualModel, claim: ResidualModel, group: Group, block: RowBlock) -> Floats:
    block = block[np.flatnonzero(block.holds(group.region))]
    whole, rest = model.log_odds(block), model.without(*group.terms).log_odds(block)
    own, weight = whole - rest, block.weight
    variance = Residuals.at(block, rest + own / 2).information
    after, before = (Residuals.at(block, log_odds) for log_odds in (whole, rest))

    def entropy(log_odds: Floats, at: Residuals) -> Floats:
        return np.asarray(np.logaddexp(0, log_odds) - at.positive * log_odds)

    moments = np.array([np.ones(len(block)), own, own**2, rest, rest**2, own * rest]) @ variance
    change = np.abs(after.positive - before.positive)
    gained = entropy(whole, after) - entropy(rest, before)
    totals = weight.sum(), weight @ change, weight @ gained, block.sums["tp"].sum()
    return np.array([*moments, *totals, weight @ claim.residuals(block).positive])
