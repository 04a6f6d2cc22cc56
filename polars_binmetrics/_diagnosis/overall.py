"""Whether the probabilities are off on the rows that no other fault accounts for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_binmetrics._diagnosis import design, harm
from polars_binmetrics._diagnosis.curve import KNOTS, Curve
from polars_binmetrics._diagnosis.examination import Examination, Lead
from polars_binmetrics._diagnosis.fits import LOG_TOLERANCE, Errors
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.signs import clears
from polars_binmetrics._diagnosis.tallies import Tally
from polars_binmetrics._inference import tails
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import finite_log, or_else
from polars_binmetrics._study.nominal import RATIO, SLOPE

ECE = "ece"
# The mean error of a bent curve that matters, as a share of the rarer class.
_LEAST_ERROR = 0.15
# A score of 0 or 1 may have been rounded from this far.
_ROUNDING = 0.005
# How far beyond the effect of pure noise a regression's symptoms may go.
_SLOPE_SLACK, _LEVEL_SLACK = 1.25, 0.25


def miscalibration(
    exam: Examination, aside: Sequence[Region], regression: tuple[float, float] | None
) -> Lead | None:
    """`regression` holds the two AUCs if the same rows rank worse than with the baseline."""
    if exam.straight is None:
        return None
    whole = exam.tallier.without(aside)[:1].map(lambda mass: mass.sum(axis=1))
    errors = Errors(whole, exam.straight)
    lines = errors.lines
    if not errors.have_enough(exam.min_per_class).item():
        return None
    if regression is not None and _is_of_noise(errors, *regression):
        return None
    effects = design.of_the_whole(
        exam.regions, [exam.regions.without(m, aside) for m in exam.measures]
    )
    level = lines.level_gain / lines.unit / effects.level
    slope = lines.slope_gain / lines.unit / effects.slope
    freedom = np.fmin(effects.freedom, lines.freedom)
    error, deviance = _bent_error(whole, exam.straight)
    bent, parts = deviance / lines.unit / np.maximum(effects.level, effects.slope), KNOTS + 4
    p_line, p_bent = (
        exam.adjusted(tails.f_tail(found, count, freedom), 2).item()
        for found, count in ((level + slope, 2), (bent, parts))
    )
    ratio_matters = clears(errors.log_ratio, np.sqrt(level), LOG_TOLERANCE)
    slope_matters = clears(errors.log_slope, np.sqrt(slope), LOG_TOLERANCE)
    cost = float(np.fmax(deviance, errors.deviance).item()) / 2
    if p_line < exam.alpha and (ratio_matters or slope_matters):
        is_of_slope = errors.is_of_slope(lines.level_gain * ratio_matters, lines.slope_gain)
        metric = SLOPE if slope_matters and is_of_slope else RATIO
        return Lead(Region(0), "calibration", metric, p_line, 0.0, cost)
    if p_bent < exam.alpha and clears(error, np.sqrt((bent - parts).clip(0)), _LEAST_ERROR):
        return Lead(Region(0), "calibration", ECE, p_bent, 0.0, cost)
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


def _is_of_noise(errors: Errors, auc: float, baseline: float) -> bool:
    """Noise flattens the curve about the base rate, by the squared loss of separation."""
    intercept, slope = (part.item() for part in errors.lines.turned[:2])
    base_rate = np.log(errors.lines.positives.sum() / errors.lines.negatives.sum())
    flattest = np.divide(harm.separation(auc), harm.separation(baseline)) ** 2 / _SLOPE_SLACK
    is_level = abs(intercept + (slope - 1) * base_rate) < _LEVEL_SLACK
    is_level |= abs(errors.log_ratio.item()) < LOG_TOLERANCE
    return bool(is_level and flattest - _LEVEL_SLACK / 5 <= slope <= np.exp(LOG_TOLERANCE))
