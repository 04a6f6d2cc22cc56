"""Narrowing an overall miscalibration to the slice and the periods without which the rest is true.

The search cannot see a region whose scores lie apart from all others: the curve bends to fit it.
"""

from __future__ import annotations

import numpy as np

from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.departures import departure
from polars_binmetrics._diagnosis.examination import Examination, Lead
from polars_binmetrics._diagnosis.histograms import ScoreHistogram
from polars_binmetrics._diagnosis.onsets import before_each, from_each
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._study.references import the_rest

# A part holds the whole fault if the other rows would show this chi-squared, were they alike, and
# show less than this share of it.
_TELLING, _LEFT_WHEN_CURED = 25, 0.1


def placed(exam: Examination, straight: Curve, lead: Lead, unit: float) -> Lead:
    """Narrow an overall fault to a region. `unit` is the deviance of a chi-squared of 1."""
    histogram = exam.histograms.without(lead.aside)
    own = histogram.map(lambda sums: sums.sum(axis=1))
    index = _culprit(own[:1], own, own.rest(the_rest(exam.regions.slices)), straight, unit) or 0
    rows = own[[index]]
    if exam.has_time:
        before, after = (histogram[[index], :-1].map(add)[0] for add in (before_each, from_each))
        split = _culprit(rows, after, before, straight, unit)
        if split is not None and _lasts(after, split, straight):
            lead, rows = (
                lead._replace(region=Region(index, split + 1), kind="change"),
                after[[split]],
            )
    if not (index or lead.kind == "change"):
        return lead
    errors = departure([rows], straight)
    metric = SLOPE if errors.is_of_slope(errors.level_gain, errors.slope_gain).item() else RATIO
    return lead._replace(region=lead.region._replace(slice=index), metric=metric)


def _culprit(
    whole: ScoreHistogram,
    parts: ScoreHistogram,
    others: ScoreHistogram,
    straight: Curve,
    unit: float,
) -> int | None:
    if_alike = departure([whole], straight).deviance * others.total / whole.total
    left = departure([others], straight, (if_alike > _TELLING * unit) & (parts.total > 0)).deviance
    if not (is_cured := left < _LEFT_WHEN_CURED * if_alike).any():
        return None
    return int(np.nanargmax(departure([parts], straight, is_cured).deviance))


def _lasts(after: ScoreHistogram, split: int, straight: Curve) -> bool:
    later_half = np.flatnonzero(2 * after.total >= after.total[split])[-1]
    return bool(departure([after[[later_half]]], straight).is_clear.item())
