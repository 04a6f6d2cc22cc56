"""Critical values of the normal and Student's t distributions, allowing for a design effect."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats

# Fractional weights that add up to a whole number may fall short of it, in some row orders.
COUNT_SLACK = 1e-9
_WHOLE_DF_UP_TO = 1000

ONE_SE = 0.6827
"""The confidence level at which an interval is one standard error each way."""


class DesignEffect(NamedTuple):
    """This holds each slice's design effect (Kish 1965) and its degrees of freedom."""

    effect: Floats | float
    """The variance under clustering, over the variance of independent rows."""
    df: Floats


@dataclass(frozen=True, eq=False)
class ConfidenceLevel:
    """A two-sided confidence level, and any design effect that widens its intervals."""

    confidence: float
    design_effect: DesignEffect | None = None

    @classmethod
    def of(cls, confidence: object) -> ConfidenceLevel:
        return cls(_options.confidence_level(confidence))

    def under(self, design_effect: DesignEffect | None) -> ConfidenceLevel:
        return ConfidenceLevel(self.confidence, design_effect)

    @cached_property
    def normal(self) -> Floats | float:
        """Return the normal critical value: an interval's half-width in standard errors.

        Under a design effect it is Student's critical value times the root of the effect.
        """
        if self.design_effect is None:
            return -NormalDist().inv_cdf((1 - self.confidence) / 2)
        return self._t(self.design_effect.df) * np.sqrt(self.design_effect.effect)

    def student(self, df: Floats) -> Floats:
        """Return Student's critical value, times the root of any design effect.

        Up to 1,000 degrees of freedom are rounded down, and 0 give NaN.
        """
        whole = np.floor(df + 2 * COUNT_SLACK)
        rounded = np.where(whole > _WHOLE_DF_UP_TO, df, whole)
        if self.design_effect is None:
            return self._t(rounded)
        df = np.minimum(rounded, self.design_effect.df)
        return self._t(df) * np.sqrt(self.design_effect.effect)

    def _t(self, df: Floats) -> Floats:
        """Return the two-sided critical value of Student's t distribution."""
        from scipy.special import stdtrit

        distinct, positions = np.unique(df, return_inverse=True)
        return np.asarray(-stdtrit(distinct, (1 - self.confidence) / 2)[positions])
