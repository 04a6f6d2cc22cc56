"""Tests of whether the scores mean the same on two sides."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.departures import (
    LOG_TOLERANCE,
    Departure,
    departure,
    have_enough,
)
from polars_binmetrics._diagnosis.design import Design
from polars_binmetrics._diagnosis.histograms import ScoreHistogram
from polars_binmetrics._diagnosis.signs import Signs, clears, share_beyond
from polars_binmetrics._inference import tails
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._study.references import the_rest
from polars_binmetrics._study.slices import Slices

# Noise is estimated generously, since it does not act on all columns quite alike.
_NOISE_Z, _NOISE_SLACK, _ALL_LOST = 3, 1.25, 1.1
_TOLERANCE_PER_NOISE, _WIDEST = 0.4, 2.5


@dataclass(frozen=True, eq=False)
class LineGaps:
    """The likelihood ratio of a line for each side against one for both, on top of the curve."""

    own: Departure
    other: Departure
    both: Departure
    own_error: Departure
    """The slice's departure from true probabilities."""
    other_error: Departure
    overall: Departure
    slices: Slices | None
    """It is None if the other side is the slice's own past."""
    design: Design

    @classmethod
    def of(
        cls,
        sides: tuple[ScoreHistogram, ScoreHistogram],
        curve: Curve,
        min_per_class: int,
        overall: Departure,
        slices: Slices | None,
        design: Design,
    ) -> LineGaps:
        wanted = np.logical_and(*(have_enough(side, curve, min_per_class) for side in sides))
        own, other = (departure([side], curve, wanted) for side in sides)
        straight = Curve.straight(curve.limits)
        own_error, other_error = (departure([side], straight, wanted) for side in sides)
        both = departure(sides, curve, wanted)
        return cls(own, other, both, own_error, other_error, overall, slices, design)

    @cached_property
    def gains(self) -> tuple[Floats, Floats]:
        """The drops in deviance from the intercept and from the slope, in units of weight."""
        own, other, both = self.own, self.other, self.both
        level = (own.level_gain + other.level_gain - both.level_gain).clip(0)
        return level, (own.deviance + other.deviance - both.deviance - level).clip(0)

    @cached_property
    def signs(self) -> Signs:
        own, other, both, design = self.own, self.other, self.both, self.design
        information = 1 / (1 / own.information + 1 / other.information)
        # A few rows cannot show how heavy their rare events are, so the other side speaks too.
        unit = information * sum(
            np.fmax(side.unit, side.mean_weight * both.unit / both.mean_weight) / side.information
            for side in (own, other)
        )
        likely, noise = self._noise(information / unit / design.level)
        (ratio_gap, level_share), (slope_gap, slope_share) = self._level(noise), self._slope()
        tolerance = LOG_TOLERANCE + _TOLERANCE_PER_NOISE * likely
        whole = self.gains[0] / unit / design.level, self.gains[1] / unit / design.slope
        level, slope = whole[0] * level_share**2, whole[1] * slope_share**2
        df = np.fmin(design.df, np.minimum(own.df, other.df))
        is_worse = self.own_error.is_clear
        if self.slices is None:
            is_worse &= self.own_error.loss_per_row > self.other_error.loss_per_row
        else:
            is_worse &= ~self._is_less_wrong
        return Signs(
            strength=fill_nan(np.add(*whole), 0.0),
            p_value=tails.f_tail(level + slope, 2, df),
            size=np.sqrt(sum(self.gains) / information),
            matters=clears(ratio_gap, np.sqrt(level), tolerance)
            | clears(slope_gap, np.sqrt(slope), tolerance),
            is_worse=is_worse,
            blame=self.own_error.blame,
        )

    @property
    def _is_less_wrong(self) -> Booleans:
        """Whether the error lies between 0 and the rest's. A wrong slope blurs the intercept."""
        own, other = self.own_error, self.other_error
        shares = own.log_slope / other.log_slope, own.level / other.level
        is_of_slope, is_straight = (
            self.gains[1] > self.gains[0],
            np.abs(other.log_slope) < LOG_TOLERANCE,
        )
        share = np.where(is_of_slope, *shares)
        return np.asarray((share > 0) & (share < 1) & (is_of_slope | is_straight))

    @property
    def is_of_slope(self) -> Booleans:
        return self.own_error.is_of_slope(*self.gains)

    def _noise(self, precision: Floats) -> Floats:
        """Return the likely and the largest share of the base rates' gaps that noise has lost.

        A flat curve suggests noise, as do levels that follow the base rates in several columns.
        Any slicing whose levels do not follow them rules it out.
        """
        if self.slices is None:
            return np.zeros(2)
        gap, apart = self.own.level - self.other.level, self._apart
        gradient, information = (
            np.bincount(self.slices.slicing_of, fill_nan(precision * apart * factor + 0 * gap, 0.0))
            for factor in (gap, apart)
        )
        share, margin = gradient / information, _NOISE_Z / np.sqrt(information)
        columns = [len(slicing.keys) == 1 for slicing in self.slices.slicings]
        is_widespread = self.overall.is_clear[0] and (share > margin)[columns].sum() > 1
        most = _ALL_LOST if is_widespread else min(2 * self._flattening, _ALL_LOST)
        bounds = share + margin / _NOISE_Z, _NOISE_SLACK * (share + margin)
        return np.asarray(np.fmin.reduce(bounds, axis=1, initial=most).clip(0))

    @property
    def _apart(self) -> Floats:
        """The base rates, in log odds. No noise accounts for a slice that has lost its events."""
        return (self.own.base - self.other.base).clip(-_WIDEST, _WIDEST)

    @property
    def _flattening(self) -> float:
        return max(1 - float(np.nan_to_num(self.overall.slope[0], nan=1.0)), 0)

    def _level(self, noise: float) -> tuple[Floats, Floats]:
        """Return the gap in log ratios, and its share that the overall error leaves over."""
        own, other = self.own, self.other
        if self.slices is None:
            # A base rate that moves while the scores stay is a change, however noisy they are.
            allowance = self._flattening * (self.own_error.centre - self.other_error.centre)
        else:
            allowance = noise * self._apart
        share = share_beyond(own.level - other.level, allowance)
        return share * (own.log_ratio() - other.log_ratio(like=own)), share

    def _slope(self) -> tuple[Floats, Floats]:
        """Return the gap in log slopes, and its share that pooling the rest leaves over.

        Pooling unequal base rates steepens a slope, so each sibling's own slope counts too.
        """
        own, other = self.own, self.other
        share = np.ones_like(own.slope)
        if self.slices is not None:
            weight, rest = fill_nan(own.slope_information, 0.0), the_rest(self.slices).rest
            usual = rest(fill_nan(weight * own.slope, 0.0)) / rest(weight)
            share = share_beyond(own.slope - other.slope, fill_nan(usual - other.slope, 0.0))
        return share * (own.log_slope - other.log_slope), share
