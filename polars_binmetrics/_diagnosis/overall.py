"""Faults of the whole model, on the rows that no other fault accounts for."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_binmetrics._diagnosis import design, harm
from polars_binmetrics._diagnosis.curve import KNOTS, Curve
from polars_binmetrics._diagnosis.departures import LOG_TOLERANCE, departure, have_enough
from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.histograms import ScoreHistogram
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.placing import placed
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.signs import clears
from polars_binmetrics._inference import tails
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.calibration import RATIO, SLOPE

ECE, CHANCE = "ece", 0.5
INVERTED = 0.45
"""Below this AUC, high scores go with the wrong class."""
# Scores say nothing if the AUC is significantly below the first, and not clearly above the second.
_SOME_SKILL, _NO_SKILL = 0.55, 0.505
# The mean error of a bent curve that matters, as a share of the rarer class.
_LEAST_ERROR = 0.15


def lack_of_skill(exam: Examination, aside: Sequence[Region]) -> Lead | None:
    """Test whether the scores rank no better than chance."""
    whole = exam.histograms.without(aside).whole
    auc, _, size, *_ = exam.separation.estimate(whole)
    if not (auc < _SOME_SKILL and min(whole.observations) >= max(exam.min_per_class, 1)):
        return None
    measure = exam.regions.without(exam.measure(AUC), aside)
    effects = design.of_the_whole(exam.regions, [measure])
    unevenness = max(
        whole.power(c, 2).sum() * whole.power(c, 0).sum() / whole.sums[c].sum() ** 2
        for c in ("tp", "fp")
    )
    # That of the AUC of scores that say nothing.
    se = np.sqrt(unevenness * effects.slope / 12 / size)
    p_value = tails.f_tail(((_SOME_SKILL - auc) / se) ** 2, 1, effects.df) / 2
    p_adjusted = exam.adjusted(p_value, 1).item()
    if not (p_adjusted < exam.alpha and auc - 2 * se < _NO_SKILL):
        return None
    weight_sums = whole.positives.sum(), whole.negatives.sum()
    cost = harm.of_ranking(*weight_sums, CHANCE, max(1 - auc.item(), _SOME_SKILL))
    return Lead(Region(0), "ranking", AUC, p_adjusted, CHANCE - auc.item(), cost, aside)


def miscalibration(exam: Examination, aside: Sequence[Region]) -> Lead | None:
    if exam.straight is None:
        return None
    whole = exam.histograms.without(aside).whole
    if not have_enough(whole, exam.straight, exam.min_per_class).item():
        return None
    errors = departure([whole], exam.straight)
    measures = [exam.regions.without(measure, aside) for measure in exam.measures]
    effects = design.of_the_whole(exam.regions, measures)
    level = errors.level_gain / errors.unit / effects.level
    slope = errors.slope_gain / errors.unit / effects.slope
    df = np.fmin(effects.df, errors.df)
    error, deviance = _bent_error(whole, exam.straight)
    bent, parts = deviance / errors.unit / np.maximum(effects.level, effects.slope), KNOTS + 2
    p_line, p_bent = (
        exam.adjusted(tails.f_tail(found, count, df), 2).item()
        for found, count in ((level + slope, 2), (bent, parts))
    )
    ratio_matters = clears(errors.log_ratio(), np.sqrt(level), LOG_TOLERANCE)
    slope_matters = clears(errors.log_slope, np.sqrt(slope), LOG_TOLERANCE)
    cost = float(np.fmax(deviance, errors.deviance).item()) / 2
    if p_line < exam.alpha and (ratio_matters or slope_matters):
        is_of_slope = errors.is_of_slope(errors.level_gain * ratio_matters, errors.slope_gain)
        metric = SLOPE if slope_matters and is_of_slope else RATIO
        found = Lead(Region(0), "calibration", metric, p_line, 0.0, cost, aside)
        return placed(exam, exam.straight, found, (errors.deviance / (level + slope)).item())
    if p_bent < exam.alpha and clears(error, np.sqrt((bent - parts).clip(0)), _LEAST_ERROR):
        return Lead(Region(0), "calibration", ECE, p_bent, 0.0, cost, aside)
    return None


def _bent_error(whole: ScoreHistogram, straight: Curve) -> tuple[Floats, Floats]:
    """Return the fitted spline's mean distance from the diagonal, and its drop in deviance."""
    said, true = (Lines.of(whole, curve) for curve in (straight, straight.fitted(whole[0])))
    rarer = np.minimum(whole.positives.sum(-1), whole.negatives.sum(-1))
    error = (whole.weight_sum * np.abs(true.probability - said.probability)).sum(-1) / rarer
    return error, 2 * (said.loss - true.loss).clip(0)
