"""From a confidence level to margins."""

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


class DesignEffect(NamedTuple):
    """What clusters do to each slice's estimate."""

    effect: Floats | float
    """Its variance, over that which its method gives it."""
    df: Floats


@dataclass(frozen=True, eq=False)
class ConfidenceLevel:
    confidence: float
    dependence: DesignEffect | None = None

    @classmethod
    def of(cls, confidence: object) -> ConfidenceLevel:
        return cls(_options.confidence_level(confidence))

    def under(self, dependence: DesignEffect | None) -> ConfidenceLevel:
        return ConfidenceLevel(self.confidence, dependence)

    @cached_property
    def normal(self) -> Floats | float:
        """The half-width of a two-sided interval, in the method's standard errors."""
        if self.dependence is None:
            return -NormalDist().inv_cdf((1 - self.confidence) / 2)
        return self._t(self.dependence.df) * np.sqrt(self.dependence.effect)

    def student(self, df: Floats) -> Floats:
        """The same from Student's t. Few degrees of freedom are rounded down; 0 are undefined."""
        whole = np.floor(df + 2 * COUNT_SLACK)
        rounded = np.where(whole > _WHOLE_DF_UP_TO, df, whole)
        if self.dependence is None:
            return self._t(rounded)
        df = np.minimum(rounded, self.dependence.df)
        return self._t(df) * np.sqrt(self.dependence.effect)

    def _t(self, df: Floats) -> Floats:
        from scipy.special import stdtrit

        distinct, positions = np.unique(df, return_inverse=True)
        return np.asarray(-stdtrit(distinct, (1 - self.confidence) / 2)[positions])
