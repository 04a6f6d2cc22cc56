"""Faults of the whole model, on the rows that no other fault accounts for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_binmetrics._diagnosis import design, harm
from polars_binmetrics._diagnosis.curve import KNOTS, Curve
from polars_binmetrics._diagnosis.departures import LOG_TOLERANCE, Departure, departure, have_enough
from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.signs import clears
from polars_binmetrics._diagnosis.tallies import Tally
from polars_binmetrics._inference import tails
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import finite_log, or_else
from polars_binmetrics._study.nominal import RATIO, SLOPE

ECE, CHANCE = "ece", 0.5
# The mean error of a bent curve that matters, as a share of the rarer class.
_LEAST_ERROR = 0.15
# A score of 0 or 1 may have been rounded from this far.
_ROUNDING = 0.005
# How far beyond the effect of pure noise a regression's symptoms may go.
_SLOPE_SLACK, _LEVEL_SLACK = 1.25, 0.25


def inversion(exam: Examination, aside: Sequence[Region]) -> Lead | None:
    """Scores that rank worse than chance: high ones stand for the wrong class."""
    whole = exam.tallier.without(aside).whole
    auc, _, size, *_ = exam.separation.estimate(whole)
    if not (auc < CHANCE and min(whole.observations) >= max(exam.min_per_class, 1)):
        return None
    measure = exam.regions.without(exam.measure(AUC), aside)
    effects = design.of_the_whole(exam.regions, [measure])
    # The variance of an AUC of scores that say nothing, for rows of equal weight.
    kish = max(
        whole.power(c, 2).sum() * whole.power(c, 0).sum() / whole.masses[c].sum() ** 2
        for c in ("tp", "fp")
    )
    z = (CHANCE - auc) / np.sqrt(kish * effects.slope / 12 / size)
    p_adjusted = exam.adjusted(tails.f_tail(z**2, 1, effects.freedom) / 2, 1).item()
    if not (
        p_adjusted < exam.alpha and clears(CHANCE - auc, z, measure.request.entry.min_difference)
    ):
        return None
    cost = harm.of_ranking(whole.positives.sum(), whole.negatives.sum(), CHANCE, 1 - auc.item())
    return Lead(Region(0), "ranking", AUC, p_adjusted, 0.0, cost, aside)


def miscalibration(
    exam: Examination, aside: Sequence[Region], regression: tuple[float, float] | None
) -> Lead | None:
    """`regression` holds the two AUCs if the same rows rank worse than with the baseline."""
    if exam.straight is None:
        return None
    whole = exam.tallier.without(aside).whole
    if not have_enough(whole, exam.straight, exam.min_per_class).item():
        return None
    errors = departure([whole], exam.straight)
    if regression is not None and _is_of_noise(errors, *regression):
        return None
    effects = design.of_the_whole(
        exam.regions, [exam.regions.without(m, aside) for m in exam.measures]
    )
    level = errors.level_gain / errors.unit / effects.level
    slope = errors.slope_gain / errors.unit / effects.slope
    freedom = np.fmin(effects.freedom, errors.freedom)
    error, deviance = _bent_error(whole, exam.straight)
    bent, parts = deviance / errors.unit / np.maximum(effects.level, effects.slope), KNOTS + 4
    p_line, p_bent = (
        exam.adjusted(tails.f_tail(found, count, freedom), 2).item()
        for found, count in ((level + slope, 2), (bent, parts))
    )
    ratio_matters = clears(errors.log_ratio(), np.sqrt(level), LOG_TOLERANCE)
    slope_matters = clears(errors.log_slope, np.sqrt(slope), LOG_TOLERANCE)
    cost = float(np.fmax(deviance, errors.deviance).item()) / 2
    if p_line < exam.alpha and (ratio_matters or slope_matters):
        is_of_slope = errors.is_of_slope(errors.level_gain * ratio_matters, errors.slope_gain)
        metric = SLOPE if slope_matters and is_of_slope else RATIO
        return Lead(Region(0), "calibration", metric, p_line, 0.0, cost, aside)
    if p_bent < exam.alpha and clears(error, np.sqrt((bent - parts).clip(0)), _LEAST_ERROR):
        return Lead(Region(0), "calibration", ECE, p_bent, 0.0, cost, aside)
    return None


def _bent_error(whole: Tally, straight: Curve) -> tuple[Floats, Floats]:
    """The model's own curve against the diagonal: its mean distance, and the deviance."""
    fitted = Lines.of(whole, straight.fitted(whole[0])).chance
    seen, score = (
        or_else(part / whole.mass, 0.0) for part in (whole.positives, whole.masses["expected"])
    )
    truth = np.where(straight.have_logits, fitted, seen)
    said = np.where(straight.have_logits, score, seen.clip(score - _ROUNDING, score + _ROUNDING))
    gain = whole.positives * (finite_log(truth) - finite_log(said))
    gain += whole.negatives * (finite_log(1 - truth) - finite_log(1 - said))
    rarer = np.minimum(whole.positives.sum(-1), whole.negatives.sum(-1))
    return (whole.mass * np.abs(truth - said)).sum(-1) / rarer, 2 * gain.sum(-1).clip(0)


def _is_of_noise(errors: Departure, auc: float, baseline: float) -> bool:
    """Noise flattens the curve about the base rate, by the squared loss of separation."""
    intercept, slope = (part.item() for part in (errors.intercept, errors.slope))
    base_rate = np.log(errors.positives / errors.negatives).item()
    flattest = np.divide(harm.separation(auc), harm.separation(baseline)) ** 2 / _SLOPE_SLACK
    is_level = abs(intercept + (slope - 1) * base_rate) < _LEVEL_SLACK
    is_level |= abs(errors.log_ratio().item()) < LOG_TOLERANCE
    return bool(is_level and flattest - _LEVEL_SLACK / 5 <= slope <= np.exp(LOG_TOLERANCE))
