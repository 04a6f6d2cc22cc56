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
from polars_binmetrics._diagnosis.signs import Signs, clears, share_beyond
from polars_binmetrics._diagnosis.tallies import Tally
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.others import Others
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import or_else

_NOISE_Z = 3


@dataclass(frozen=True, eq=False)
class LineGaps:
    """The likelihood ratio of a line for each side against one for both, on top of the curve."""

    own: Departure
    other: Departure
    both: Departure
    own_error: Departure
    """From true probabilities."""
    other_error: Departure
    overall_slope: float
    siblings: Others | None
    """None if the other side is the slice's own past."""
    design: Design

    @classmethod
    def of(
        cls,
        sides: tuple[Tally, Tally],
        curve: Curve,
        min_per_class: int,
        overall_slope: float,
        siblings: Others | None,
        design: Design,
    ) -> LineGaps:
        wanted = np.logical_and(*(have_enough(side, curve, min_per_class) for side in sides))
        own, other = (departure([side], curve, wanted) for side in sides)
        straight = Curve.straight(curve.have_logits)
        own_error, other_error = (departure([side], straight, wanted) for side in sides)
        both = departure(sides, curve, wanted)
        return cls(own, other, both, own_error, other_error, overall_slope, siblings, design)

    @cached_property
    def gains(self) -> tuple[Floats, Floats]:
        """The deviances of the level and of the slope, in units of mass."""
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
        ratio_gap, level_share = self._level(information / unit)
        slope_gap, slope_share = self._slope()
        level = self.gains[0] / unit / design.level * level_share**2
        slope = self.gains[1] / unit / design.slope * slope_share**2
        freedom = np.fmin(design.freedom, np.minimum(own.freedom, other.freedom))
        is_worse = self.own_error.is_clear
        if self.siblings is None:
            is_worse &= self.own_error.loss_per_row > self.other_error.loss_per_row
        return Signs(
            strength=or_else(level + slope, 0.0),
            p_value=tails.f_tail(level + slope, 2, freedom),
            size=np.sqrt(sum(self.gains) / information),
            matters=clears(ratio_gap, np.sqrt(level), LOG_TOLERANCE)
            | clears(slope_gap, np.sqrt(slope), LOG_TOLERANCE),
            is_worse=is_worse,
            blame=self.own_error.blame,
        )

    @property
    def is_of_slope(self) -> Booleans:
        return self.own_error.is_of_slope(*self.gains)

    def _level(self, precision: Floats) -> tuple[Floats, Floats]:
        """The gap between the log ratios, and its share that the overall error leaves over.

        Noise in the scores flattens the curve, yet leaves each side's mean about right.
        """
        own, other = self.own, self.other
        apart = self.own_error.centre - self.other_error.centre
        gap, allowance = own.level - other.level, max(1 - self.overall_slope, 0) * apart
        if self.siblings is not None:
            allowance *= _noise_share(gap, allowance, precision / self.design.level, self.siblings)
        share = share_beyond(gap, allowance)
        return share * (own.log_ratio() - other.log_ratio(like=own)), share

    def _slope(self) -> tuple[Floats, Floats]:
        """Likewise. Pooling unequal base rates steepens a slope, so each sibling counts too."""
        own, other = self.own, self.other
        share = np.ones_like(own.slope)
        if self.siblings is not None:
            weight, rest = or_else(own.slope_information, 0.0), self.siblings.rest
            usual = rest(or_else(weight * own.slope, 0.0)) / rest(weight)
            share = share_beyond(own.slope - other.slope, or_else(usual - other.slope, 0.0))
        return share * (own.log_slope - other.log_slope), share


def _noise_share(gap: Floats, if_noise: Floats, precision: Floats, siblings: Others) -> float:
    """The most of the overall error that can be noise: any slicing may show that it is less."""
    precision = np.where(np.isnan(gap * if_noise * precision), 0.0, precision)
    pull, information = (
        np.bincount(siblings.families, or_else(precision * if_noise * factor, 0.0))
        for factor in (gap, if_noise)
    )
    highest = (pull + _NOISE_Z * np.sqrt(information)) / information
    return float(np.fmin.reduce(highest, initial=1.0).clip(0))
