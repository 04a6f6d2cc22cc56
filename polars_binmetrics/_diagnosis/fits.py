"""Tests of whether the scores mean the same on two sides, and whether they are true on one."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.design import Design
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.signs import Signs, clears, share_beyond
from polars_binmetrics._diagnosis.tallies import Tally
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.others import Others
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import only_if, or_else

LOG_TOLERANCE = float(np.log(1.1))
"""Of a ratio or a slope, as in `calibration`."""
_SLOPE_FIRST = 4
_NOISE_Z = 3
# The chi-squared with two degrees of freedom that has a tail of 1%.
_OFF = 9.21


@dataclass(frozen=True, eq=False)
class Errors:
    """Of the scores themselves, read as probabilities."""

    tally: Tally
    straight: Curve

    @cached_property
    def lines(self) -> Lines:
        return Lines.of(self.tally, self.straight).padded()

    @cached_property
    def log_ratio(self) -> Floats:
        return rarer_log_ratio(self.lines)

    @cached_property
    def log_slope(self) -> Floats:
        return _log(self.lines.turned.slope)

    @cached_property
    def deviance(self) -> Floats:
        return self.lines.level_gain + self.lines.slope_gain

    @property
    def are_clear(self) -> Booleans:
        is_large = np.fmax(np.abs(self.log_ratio), np.abs(self.log_slope)) > LOG_TOLERANCE
        return np.asarray(is_large & (self.deviance > _OFF * self.lines.unit))

    def have_enough(self, min_per_class: int, lines: Lines | None = None) -> Booleans:
        """Of each class, seen or expected by `lines`: no positives where 40 were due is a fault."""
        tally, lines = self.tally, lines or self.lines
        count = sum(tally.observations) * (lines.mass / tally.total).clip(0, 1)
        share = lines.expected / lines.mass
        seen = (np.minimum(observed, count) for observed in tally.observations)
        counts = map(np.fmax, seen, (count * share, count * (1 - share)))
        return np.asarray(np.minimum(*counts) >= max(min_per_class, 1))

    def is_of_slope(self, level_gain: Floats, slope_gain: Floats) -> Booleans:
        """A wrong slope moves the ratio too, so it is named even if it costs somewhat less."""
        is_off = np.abs(self.log_slope) > LOG_TOLERANCE
        return np.asarray(is_off & (_SLOPE_FIRST * slope_gain > level_gain))

    @property
    def loss_per_row(self) -> Floats:
        """Less what a fit gains by chance."""
        return (self.deviance / 2 - self.lines.unit) / self.lines.mass

    @cached_property
    def centre(self) -> Floats:
        return self.lines.mean(self.lines.log_odds)

    @property
    def blame(self) -> Floats:
        """Stretching the scores, about even odds or about their centre, shifts no level."""
        intercept, slope, *_ = self.lines.turned
        levels = intercept, intercept + (slope - 1) * self.centre
        shift = np.abs(np.median([*levels, np.zeros_like(slope)], axis=0))
        return or_else(shift + np.abs(slope - 1), np.abs(self.lines.shifted.intercept))


@dataclass(frozen=True, eq=False)
class LineGaps:
    """The likelihood ratio of a line for each side against one for both, on top of the curve."""

    own: Errors
    other: Errors
    curve: Curve
    overall_slope: float
    siblings: Others | None
    """None if the other side is the slice's own past."""
    design: Design
    min_per_class: int

    @cached_property
    def _sides(self) -> tuple[Lines, Lines]:
        own, other = (Lines.of(side.tally, self.curve).padded() for side in (self.own, self.other))
        return own, other

    @cached_property
    def gains(self) -> tuple[Floats, Floats]:
        """The deviances of the level and of the slope, in units of mass."""
        (own, other), both = self._sides, Lines.pooled_with(*self._sides)
        level = (own.level_gain + other.level_gain - both.level_gain).clip(0)
        total = sum(side.level_gain + side.slope_gain for side in self._sides)
        return level, (total - both.level_gain - both.slope_gain - level).clip(0)

    @cached_property
    def signs(self) -> Signs:
        (own, other), design = self._sides, self.design
        information = 1 / (1 / own.information + 1 / other.information)
        # A few rows cannot show how heavy their rare events are, so the other side speaks too.
        heaviness = Lines.pooled_with(own, other)
        units = [
            np.fmax(side.unit, side.mean_weight * heaviness.unit / heaviness.mean_weight)
            for side in self._sides
        ]
        unit = information * (units[0] / own.information + units[1] / other.information)
        (ratio_gap, level_share), (slope_gap, slope_share) = (
            self._level(information / unit),
            self._slope(),
        )
        level = self.gains[0] / unit / design.level * level_share**2
        slope = self.gains[1] / unit / design.slope * slope_share**2
        freedom = np.fmin(design.freedom, np.minimum(own.freedom, other.freedom))
        is_tested = self.own.have_enough(self.min_per_class, own)
        is_tested &= self.other.have_enough(self.min_per_class, other)
        is_worse = self.own.are_clear
        if self.siblings is None:
            is_worse = is_worse & (self.own.loss_per_row > self.other.loss_per_row)
        return Signs(
            strength=or_else(level + slope, 0.0),
            p_value=only_if(is_tested, tails.f_tail(level + slope, 2, freedom)),
            size=np.sqrt(sum(self.gains) / information),
            matters=clears(ratio_gap, np.sqrt(level), LOG_TOLERANCE)
            | clears(slope_gap, np.sqrt(slope), LOG_TOLERANCE),
            is_worse=is_worse,
            blame=self.own.blame,
        )

    @property
    def is_of_slope(self) -> Booleans:
        return self.own.is_of_slope(*self.gains)

    def _level(self, precision: Floats) -> tuple[Floats, Floats]:
        """The gap between the log ratios, and its share that the overall error leaves over.

        Noise in the scores flattens the curve, yet leaves each side's mean about right.
        """
        own, other = self._sides
        allowance = max(1 - self.overall_slope, 0) * (self.own.centre - self.other.centre)
        gap = own.shifted.intercept - other.shifted.intercept
        if self.siblings is not None:
            allowance *= _noise_share(gap, allowance, precision / self.design.level, self.siblings)
        share = share_beyond(gap, allowance)
        return share * (rarer_log_ratio(own) - rarer_log_ratio(other, like=own)), share

    def _slope(self) -> tuple[Floats, Floats]:
        """Likewise. Pooling unequal base rates steepens a slope, so each sibling counts too."""
        own, other = (side.turned for side in self._sides)
        share = np.ones_like(own.slope)
        if self.siblings is not None:
            weight = or_else(own.information * own.unit, 0.0)
            usual = self.siblings.rest(or_else(weight * own.slope, 0.0)) / self.siblings.rest(
                weight
            )
            share = share_beyond(own.slope - other.slope, or_else(usual - other.slope, 0.0))
        return share * (_log(own.slope) - _log(other.slope)), share


def _noise_share(gap: Floats, if_noise: Floats, precision: Floats, siblings: Others) -> float:
    """The most of the overall error that can be noise: any slicing may show that it is less."""
    precision = np.where(np.isnan(gap * if_noise * precision), 0.0, precision)
    pull, information = (
        np.bincount(siblings.families, or_else(precision * if_noise * factor, 0.0))
        for factor in (gap, if_noise)
    )
    highest = (pull + _NOISE_Z * np.sqrt(information)) / information
    return float(np.fmin.reduce(highest, initial=1.0).clip(0))


def rarer_log_ratio(lines: Lines, like: Lines | None = None) -> Floats:
    """Observed over expected, of the class that is expected less often. Too many positives is +."""
    guide, positives = like or lines, lines.positives.sum(-1)
    of_negatives = np.log((lines.mass - lines.expected) / lines.negatives.sum(-1))
    is_rarer = 2 * guide.expected <= guide.mass
    return np.asarray(np.where(is_rarer, np.log(positives / lines.expected), of_negatives))


def _log(slope: Floats) -> Floats:
    """A slope at or below 0 is as far off as can be."""
    return np.asarray(np.log(slope.clip(1e-3)))
