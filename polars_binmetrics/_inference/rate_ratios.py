"""The ratio of two proportions, the second of which may have been picked as the highest."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import Estimate, Test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Gap, Side
from polars_binmetrics._inference.multiplicity import bonferroni, bonferroni_alpha
from polars_binmetrics._inference.proportions import Wilson
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless


@dataclass(frozen=True, eq=False)
class RateRatio(Wilson):
    """Fisher's exact test of two proportions, whose bounds are those of their ratio."""

    candidates: Floats | float = 1.0
    """The number of slices that each slice's partner was picked from."""

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        """Test each gap, with Bonferroni's correction for the choice of the partner."""
        found = super().gap(evidence, others, level)
        p_value = bonferroni(found.test.p_value, self._n_tests)
        return found._replace(test=found.test._replace(p_value=p_value))

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run Fisher's exact test, with the MOVER interval of the ratio.

        The highest rate is high by luck too, so the upper bound has Bonferroni's correction.
        """
        ours, theirs = self.estimate(own.sums), self.estimate(other.sums)
        low, high = self._lowest_ratio(ours, theirs, level), np.full(len(ours.value), np.nan)
        for n_tests in np.unique(self._n_tests):
            wider = replace(level, confidence=1 - bonferroni_alpha(1 - level.confidence, n_tests))
            high = np.where(
                self._n_tests == n_tests, 1 / self._lowest_ratio(theirs, ours, wider), high
            )
        low, high = (mask_unless(theirs.value > 0, bound) for bound in (low, high))
        return super()._gap_test(own, other, level)._replace(ci_low=low, ci_high=high)

    @property
    def _n_tests(self) -> Floats:
        """Return half the candidates: any could have been highest, but only one tail counts."""
        return np.maximum(np.divide(self.candidates, 2), 1.0)

    def _lowest_ratio(
        self, numerator: Estimate, denominator: Estimate, level: ConfidenceLevel
    ) -> Floats:
        """Return the MOVER lower bound of a ratio, by Fieller's argument.

        It is the r at which Newcombe's lower bound of `numerator - r * denominator` is 0.
        """
        low, high = self.bounds(numerator, level)[0], self.bounds(denominator, level)[1]
        product, constant = numerator.value * denominator.value, low * (2 * numerator.value - low)
        root = np.sqrt((product**2 - constant * high * (2 * denominator.value - high)).clip(0))
        return mask_unless(~np.isnan(root), fill_nan(constant / (product + root), 0.0))
