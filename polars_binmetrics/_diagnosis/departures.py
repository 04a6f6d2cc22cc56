"""How far groups of rows depart from a calibration curve, in a few numbers each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.histograms import ScoreHistogram, in_parts
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._inference.critical_values import COUNT_SLACK
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import fill_nan

LOG_TOLERANCE = float(np.log(1.1))
"""The tolerance of a ratio or a slope, as in `calibration`."""
_SLOPE_FIRST = 4
_DF_PER_INFORMATION = 8
# The chi-squared with two degrees of freedom that has a tail of 1%.
_OFF = 9.21


class Departure(NamedTuple):
    positives: Floats
    negatives: Floats
    expected: Floats
    centre: Floats
    """The mean log odds."""
    information: Floats
    unit: Floats
    mean_weight: Floats
    level: Floats
    """The intercept at a slope of 1."""
    intercept: Floats
    slope: Floats
    """NaN if the scores are all alike."""
    slope_information: Floats
    level_gain: Floats
    """The deviance that the level saves."""
    slope_gain: Floats
    """The further deviance that the slope saves."""

    @property
    def deviance(self) -> Floats:
        return self.level_gain + self.slope_gain

    @property
    def base(self) -> Floats:
        """The base rate's log odds."""
        return np.asarray(np.log(self.positives / self.negatives))

    @property
    def df(self) -> Floats:
        """The F test's degrees of freedom: few events give a heavier tail than chi-squared."""
        return _DF_PER_INFORMATION * self.information / self.unit

    def log_ratio(self, like: Departure | None = None) -> Floats:
        """Return log(observed / expected) of the rarer class, positive for too many positives."""
        guide, weight_sum = like or self, self.positives + self.negatives
        is_rarer = 2 * guide.expected <= guide.positives + guide.negatives
        ratios = self.positives / self.expected, (weight_sum - self.expected) / self.negatives
        return np.asarray(np.log(np.where(is_rarer, *ratios)))

    @property
    def log_slope(self) -> Floats:
        """The log of the slope. A slope at or below 0 is as far off as can be."""
        return np.asarray(np.log(self.slope.clip(1e-3)))

    @property
    def is_clear(self) -> Booleans:
        is_large = np.fmax(np.abs(self.log_ratio()), np.abs(self.log_slope)) > LOG_TOLERANCE
        return np.asarray(is_large & (self.deviance > _OFF * self.unit))

    def is_of_slope(self, level_gain: Floats, slope_gain: Floats) -> Booleans:
        """A wrong slope moves the ratio too, so it is named even if it costs somewhat less."""
        is_off = np.abs(self.log_slope) > LOG_TOLERANCE
        return np.asarray(is_off & (_SLOPE_FIRST * slope_gain > level_gain))

    @property
    def loss_per_row(self) -> Floats:
        """The excess log loss of a row, less what a fit gains by chance."""
        return (self.deviance / 2 - self.unit) / (self.positives + self.negatives)

    @property
    def blame(self) -> Floats:
        """The size of the error. Scaling the logits about 0 or their centre is no shift."""
        levels = self.intercept, self.intercept + (self.slope - 1) * self.centre
        shift = np.abs(np.median([*levels, np.zeros_like(self.slope)], axis=0))
        return fill_nan(shift + np.abs(self.slope - 1), np.abs(self.level))


def departure(
    sides: Sequence[ScoreHistogram], curve: Curve, wanted: Booleans | None = None
) -> Departure:
    """Fit each group's logistic recalibration on all `sides`; NaN if it is not `wanted`."""
    count = len(sides[0].total)
    found = np.full((len(Departure._fields), count), np.nan)
    for part in in_parts(np.arange(count) if wanted is None else np.flatnonzero(wanted)):
        lines = reduce(Lines.pooled_with, (Lines.of(s[part], curve).padded() for s in sides))
        shifted, turned = lines.fit(free_slope=False), lines.fit(free_slope=True)
        losses = np.array([lines.loss, shifted.loss * shifted.unit, turned.loss * turned.unit])
        found[:, part] = Departure(
            lines.positives.sum(-1),
            lines.negatives.sum(-1),
            lines.expected,
            lines.centre,
            lines.information,
            lines.unit,
            lines.mean_weight,
            shifted.intercept,
            turned.intercept,
            turned.slope,
            turned.information * turned.unit,
            *np.fmax(-2 * np.diff(losses, axis=0), 0.0),
        )
    return Departure(*found)


def have_enough(histogram: ScoreHistogram, curve: Curve, min_per_class: int) -> Booleans:
    """Check each class's count, seen or expected: no positives where 40 were due is a fault."""

    def of_part(part: ScoreHistogram) -> Booleans:
        lines = Lines.of(part, curve)
        count, share = sum(part.observations), lines.expected / lines.weight_sum
        counts = map(np.fmax, part.observations, (count * share, count * (1 - share)))
        return np.asarray(np.minimum(*counts) >= max(min_per_class, 1) - COUNT_SLACK)

    return np.concatenate(
        [of_part(histogram[part]) for part in in_parts(np.arange(len(histogram.total)))]
    )
