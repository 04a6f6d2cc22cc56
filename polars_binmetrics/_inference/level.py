"""From a confidence level to margins."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats

# Fractional weights that add up to a whole number may fall short of it, in some row orders.
COUNT_SLACK = 1e-9
_WHOLE_FREEDOM_UP_TO = 1000


@dataclass(frozen=True, eq=False)
class Level:
    confidence: float

    @classmethod
    def of(cls, confidence: object) -> Level:
        return cls(_options.confidence_level(confidence))

    @property
    def normal(self) -> Floats | float:
        """The half-width of a two-sided interval, in standard errors."""
        return -NormalDist().inv_cdf((1 - self.confidence) / 2)

    def student(self, freedom: Floats) -> Floats:
        """The same from Student's t. Few degrees of freedom are rounded down; 0 are undefined."""
        from scipy.special import stdtrit

        whole = np.floor(freedom + 2 * COUNT_SLACK)
        rounded = np.where(whole > _WHOLE_FREEDOM_UP_TO, freedom, whole)
        distinct, positions = np.unique(rounded, return_inverse=True)
        return np.asarray(-stdtrit(distinct, (1 - self.confidence) / 2))[positions]
