"""Calibration tests: of the observed/expected ratio and the calibration slope, against 1.

The first slice must be the whole frame. A small slice cannot show its events' weights or its
intraclass correlation, so each is taken to be no better off than the whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import polars as pl

from polars_binmetrics._inference import design_effects, tails
from polars_binmetrics._inference.coefficients import Wald
from polars_binmetrics._inference.critical_values import DesignEffect
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Method
from polars_binmetrics._inference.ratios import EventRatio
from polars_binmetrics._inference.resolution import Resolution
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.logistic import has_logit
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.fitted import Fitted
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed, Term, every_row
from polars_binmetrics._rows.binary import Rows

# With ten events a likelihood ratio's tail is heavier than the chi-squared; this t covers it.
_DF_PER_EVENT = 2


class CalibrationTest(Protocol):
    """A test of the null hypothesis that the scores are true probabilities."""

    def plans(self) -> Sequence[Plan]: ...

    def p_value(self, evidence: Evidence) -> Floats: ...


@dataclass(frozen=True)
class RatioTest:
    """The test of calibration-in-the-large: whether observed positives equal expected ones.

    Under the null, the positives have a Poisson binomial distribution. Each tail is the smaller of
    two that are at least as heavy: the binomial of the same mean, and the Poisson of the same
    variance. Too few positives are too many negatives.
    """

    method: EventRatio
    resolution: Resolution

    def plans(self) -> Sequence[Plan]:
        power = self.method.sampling.power(2)
        terms = {**WEIGHT_SUM, "squared weights": every_row(power)}
        terms["squared negatives"] = Term(lambda rows: ~rows.positive, True, power)
        for is_positive in (True, False):
            for events, nonevents in ((1, 0), (1, 2), (2, 1)):
                value = partial(self._bernoulli_moment, is_positive, events, nonevents)
                terms[self._key(is_positive, events, nonevents)] = Term(value)
        return [*self.method.interval_plans(), Summed(terms, lambda sums: sums)]

    def p_value(self, evidence: Evidence) -> Floats:
        """Return the two-sided p-value, from the bounds on the Poisson binomial tails."""
        sums, design_effect = evidence.sums, _design_effect(self.method, evidence)
        effect = 1.0 if design_effect is None else design_effect.effect
        weight_sum, positives = sums["weight_sum"], sums["positive_weight_sum"]
        weights = self._class_weights(sums)

        def tail(is_positive: bool, observed: Floats, own: Floats, other: Floats) -> Floats:
            expected, if_event, if_not = (
                sums[self._key(is_positive, *powers)] for powers in ((1, 0), (1, 2), (2, 1))
            )
            variance = (own * if_event + other * if_not) * effect
            unit = variance / (if_event + if_not)
            binomial = tails.binomial_tail(
                observed / unit, (weight_sum - observed) / unit, expected / weight_sum
            )
            event_weight = np.maximum(own * effect, unit)
            mean = variance / event_weight**2
            poisson = tails.poisson_tail(mean + (observed - expected) / event_weight, mean)
            return np.where(observed > expected, np.fmin(binomial, poisson), 0.5)

        found = np.minimum(
            tail(True, positives, *weights), tail(False, weight_sum - positives, *weights[::-1])
        )
        p_value = mask_unless(weight_sum > 0, tails.two_sided(found))
        if design_effect is None:
            return p_value
        return tails.t_p_value(tails.normal_z(p_value), design_effect.df)

    def _class_weights(self, sums: Sums) -> tuple[Floats, Floats]:
        """Return the typical weight of each class. They differ if one was downsampled."""
        weight_sum, positives, expected = (
            sums["weight_sum"],
            sums["positive_weight_sum"],
            sums["expected"],
        )
        if not self.method.sampling.has_unequal_observations:
            return np.ones_like(weight_sum), np.ones_like(weight_sum)
        y, p = (self.method.product(sums, factor) for factor in "yp")
        typical = sums["squared weights"] / weight_sum
        return (
            _at_least_as_in_whole(y / positives, fill_nan(p / expected, typical)),
            _at_least_as_in_whole(sums["squared negatives"] / (weight_sum - positives), typical),
        )

    def _bernoulli_moment(
        self, is_positive: bool, events: int, nonevents: int, rows: Rows
    ) -> pl.Expr:
        """Return p^events * (1 - p)^nonevents, for the highest p that rounding allows a class."""
        score, resolution = rows.probability, self.resolution
        if not is_positive:
            score, resolution = 1 - score, resolution.mirrored
        p = resolution.upper_bound(score)
        return p**events * (1 - p) ** nonevents

    def _key(self, is_positive: bool, events: int, nonevents: int) -> str:
        return f"probability of {is_positive} {events} {nonevents} {self.resolution}"


@dataclass(frozen=True)
class SlopeTest:
    """The likelihood-ratio test that the calibration slope (Cox 1958) is 1.

    The intercept is free under both hypotheses.
    """

    method: Wald
    resolution: Resolution

    @property
    def _null(self) -> Fitted:
        return replace(self.method.plan, free_slope=False)

    def plans(self) -> Sequence[Plan]:
        weights = {**WEIGHT_SUM, "squared weights": every_row(self.method.sampling.power(2))}
        moments = {
            name: Term(partial(self._moment, *powers)) for powers, name in self._moments.items()
        }
        return [self.method.plan, self._null, Summed(weights | moments, lambda sums: sums)]

    def p_value(self, evidence: Evidence) -> Floats:
        """Return the two-sided p-value, from the root of the drop in deviance on Student's t.

        Sampling weights and clusters get Rao and Scott's (1981) first-order correction.
        """
        sums, method = evidence.sums, self.method
        free, null = method.plan.fit(sums), self._null.fit(sums)
        deviance = 2 * (null.loss - free.loss).clip(0) * free.unit
        if self._moments:
            unexplained = 1 - self._rounding_bias(sums) / np.abs(free.slope - 1)
            deviance *= fill_nan(unexplained, 0.0).clip(0) ** 2
        df = _DF_PER_EVENT * method.sizes.information(sums)
        if method.sampling.has_unequal_observations:  # Rao and Scott's correction
            unit = free.meat / free.information * free.unit
            deviance /= _at_least_as_in_whole(unit, sums["squared weights"] / sums["weight_sum"])
        if (design_effect := _design_effect(method, evidence)) is not None:
            deviance /= design_effect.effect
            df = np.minimum(df, design_effect.df)
        return tails.t_p_value(np.sqrt(deviance), df)

    @property
    def _moments(self) -> dict[tuple[int, bool], str]:
        wanted = ((0, False), (1, False), (2, False), (0, True), (1, True))
        return {
            key: f"logit moment {key} {self.resolution}" for key in wanted if any(self.resolution)
        }

    def _moment(self, power: int, of_bias: bool, rows: Rows) -> pl.Expr:
        """Return a power of the logit, times the row's Fisher information or its rounding bias."""
        score = rows.probability
        x = (score / (1 - score)).log()
        factor = self.resolution.bias(score) * x.sign() if of_bias else score * (1 - score)
        return pl.when(has_logit(score)).then(factor * x**power)

    def _rounding_bias(self, sums: Sums) -> Floats:
        """Return how far from 1 rounding alone may take the slope, by one Newton step."""
        information, first, second, bias, crossed = (sums[n] for n in self._moments.values())
        centre = first / information
        return np.abs((crossed - centre * bias) / (second - centre * first))


def _at_least_as_in_whole(seen: Floats, guide: Floats) -> Floats:
    """Return `seen`, but at least the multiple of `guide` that it is in the whole frame."""
    return np.fmax(seen, guide * fill_nan(seen[:1] / guide[:1], 1.0))


def _design_effect(method: Method, evidence: Evidence) -> DesignEffect | None:
    if (found := method.cluster_variance(evidence)) is None:
        return None
    return design_effects.of_value_given_whole(*found)
