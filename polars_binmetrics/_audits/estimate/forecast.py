"""Put intervals and tests on one measure's estimates. All work is on the metric's link scale."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_binmetrics._audits.estimate.simulation import Deviations
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.critical_values import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.estimate import Bounds, Estimate, nan_if_zero
from polars_binmetrics._inference.heterogeneity import Heterogeneity
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.arithmetic import mask_unless
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.window import Window


@dataclass(frozen=True, eq=False)
class Forecast:
    """Arrays have an entry for each of `parts`: one period of one slice."""

    window: Window
    parts: Parts
    scale: Scale
    value: Floats
    deviations: Deviations
    size: Floats
    """The number of rows."""
    size_ratio: Floats
    """As in `Familiarity`: the correction's variance is this many times that of the labels."""
    is_small: Booleans

    def bounds(self, level: ConfidenceLevel, design_effect: DesignEffect) -> Bounds:
        """Return the prediction interval of the metric, given that the rows are these."""
        found = Estimate(self.value, self._prediction_se, self.size)
        low, high = self.scale.bounds(found, level.under(design_effect))
        # A metric that no label can move, such as the selection rate, is known already.
        is_known = self._prediction_se == 0
        return np.where(is_known, self.value, low), np.where(is_known, self.value, high)

    def spread_of_errors(self, realized: Floats) -> DesignEffect:
        """Return the design effect of the variance between periods in the realised errors."""
        errors = self.scale.link(realized) - self.scale.link(self.value)
        return self._design_effect(errors, self.deviations.chance)

    def surprise(self, realized: Floats, design_effect: DesignEffect) -> Floats:
        """Return the p-value of each realised value."""
        return self._p_value(realized, self._prediction_se, design_effect)

    def against(self, reference: Floats, population: Floats) -> Floats:
        """Test each estimate against the reference's value, whose rows vary by `population`."""
        chance, own = self.deviations
        se = np.sqrt(own**2 + population**2 + chance**2 * self.size_ratio)
        return self._p_value(reference, se, self._design_effect(self.scale.link(self.value), own))

    @cached_property
    def _prediction_se(self) -> Floats:
        return self.deviations.chance * np.sqrt(1 + self.size_ratio)

    def _p_value(self, other: Floats, se: Floats, design_effect: DesignEffect) -> Floats:
        """Run a t test on the metric's scale and on the link's, and take the weaker."""
        scale, value = self.scale, self.value
        linked = np.abs(scale.link(other) - scale.link(value)) / scale.derivative(value)
        z = np.fmin(np.abs(other - value), linked) / nan_if_zero(se)
        return tails.t_p_value(z / np.sqrt(design_effect.effect), design_effect.df)

    def _design_effect(self, linked: Floats, se: Floats) -> DesignEffect:
        window, parts = self.window, self.parts
        variance = (se * self.scale.derivative(self.value)) ** 2
        variance = mask_unless(window.is_period(parts) & ~self.is_small, variance)
        found = Heterogeneity.of(
            linked, variance, self.size, parts.offsets, window.is_settled(parts)
        )
        return found.design_effect(*window.sides(parts, self.size))
