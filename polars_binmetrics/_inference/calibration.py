"""Tests of the ratio and the slope against 1, the value that true probabilities give both.

The first slice must be the whole frame. A small slice cannot show how heavy its events are, or how
alike the rows of a cluster, so each is taken to be no better off than the whole.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import polars as pl

from polars_binmetrics._inference import tails
from polars_binmetrics._inference.coefficients import Wald
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import DesignEffect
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


class NominalTest(Protocol):
    def plans(self) -> Sequence[Plan]: ...

    def p_value(self, evidence: Evidence) -> Floats: ...


@dataclass(frozen=True)
class RatioTest:
    """Under true probabilities the positives are a sum of known Bernoulli variables.

    Each tail is the smaller of two that are at least as heavy: the binomial of the same mean, and
    the Poisson of the same variance. Too few positives are too many negatives.
    """

    method: EventRatio
    resolution: Resolution

    def plans(self) -> Sequence[Plan]:
        power = self.method.sampling.power(2)
        terms = {**WEIGHT_SUM, "squared weight_sum": every_row(power)}
        terms["squared negatives"] = Term(lambda rows: ~rows.positive, True, power)
        for is_positive in (True, False):
            for events, nonevents in ((1, 0), (1, 2), (2, 1)):
                value = partial(self._chances, is_positive, events, nonevents)
                terms[self._key(is_positive, events, nonevents)] = Term(value)
        return [*self.method.interval_plans(), Summed(terms, lambda sums: sums)]

    def p_value(self, evidence: Evidence) -> Floats:
        sums, dependence = evidence.sums, _dependence(self.method, evidence)
        effect = 1.0 if dependence is None else dependence.effect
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
            jump = np.maximum(own * effect, unit)
            mean = variance / jump**2
            poisson = tails.poisson_tail(mean + (observed - expected) / jump, mean)
            return np.where(observed > expected, np.fmin(binomial, poisson), 0.5)

        found = np.minimum(
            tail(True, positives, *weights), tail(False, weight_sum - positives, *weights[::-1])
        )
        p_value = mask_unless(weight_sum > 0, np.minimum(2 * found, 1.0))
        if dependence is None:
            return p_value
        return tails.student_test(tails.normal_z(p_value), dependence.df)

    def _class_weights(self, sums: Sums) -> tuple[Floats, Floats]:
        """What a positive and a negative weigh. They differ if one class was downsampled."""
        weight_sum, positives, expected = (
            sums["weight_sum"],
            sums["positive_weight_sum"],
            sums["expected"],
        )
        if not self.method.sampling.has_unequal_observations:
            return np.ones_like(weight_sum), np.ones_like(weight_sum)
        y, p = (self.method.product(sums, factor) for factor in "yp")
        typical = sums["squared weight_sum"] / weight_sum
        return (
            _like_the_whole(y / positives, fill_nan(p / expected, typical)),
            _like_the_whole(sums["squared negatives"] / (weight_sum - positives), typical),
        )

    def _chances(self, is_positive: bool, events: int, nonevents: int, rows: Rows) -> pl.Expr:
        score, steps = rows.probability, self.resolution
        chance = steps.highest(score) if is_positive else steps.mirrored.highest(1 - score)
        return chance**events * (1 - chance) ** nonevents

    def _key(self, is_positive: bool, events: int, nonevents: int) -> str:
        return f"chance of {is_positive} {events} {nonevents} {self.resolution}"


@dataclass(frozen=True)
class SlopeTest:
    """The likelihood ratio of the free line to one of slope 1, whose intercept is free too."""

    method: Wald
    resolution: Resolution

    @property
    def _null(self) -> Fitted:
        return replace(self.method.plan, free_slope=False)

    def plans(self) -> Sequence[Plan]:
        weights = {**WEIGHT_SUM, "squared weight_sum": every_row(self.method.sampling.power(2))}
        moments = {
            name: Term(partial(self._moment, *powers)) for powers, name in self._moments.items()
        }
        return [self.method.plan, self._null, Summed(weights | moments, lambda sums: sums)]

    def p_value(self, evidence: Evidence) -> Floats:
        sums, method = evidence.sums, self.method
        free, null = method.plan.fit(sums), self._null.fit(sums)
        deviance = 2 * (null.loss - free.loss).clip(0) * free.unit
        if self._moments:
            deviance *= fill_nan(1 - self._tilt(sums) / np.abs(free.slope - 1), 0.0).clip(0) ** 2
        df = _DF_PER_EVENT * method.sizes.information(sums)
        if method.sampling.has_unequal_observations:  # Rao and Scott's correction
            unit = free.scatter / free.information * free.unit
            deviance /= _like_the_whole(unit, sums["squared weight_sum"] / sums["weight_sum"])
        if (dependence := _dependence(method, evidence)) is not None:
            deviance /= dependence.effect
            df = np.minimum(df, dependence.df)
        return tails.student_test(np.sqrt(deviance), df)

    @property
    def _moments(self) -> dict[tuple[int, bool], str]:
        wanted = ((0, False), (1, False), (2, False), (0, True), (1, True))
        return {
            key: f"logit moment {key} {self.resolution}" for key in wanted if any(self.resolution)
        }

    def _moment(self, power: int, of_drift: bool, rows: Rows) -> pl.Expr:
        """A power of the logit, times the row's information or its drift towards the middle."""
        score = rows.probability
        x = (score / (1 - score)).log()
        factor = self.resolution.drift(score) * x.sign() if of_drift else score * (1 - score)
        return pl.when(has_logit(score)).then(factor * x**power)

    def _tilt(self, sums: Sums) -> Floats:
        """How far from 1 rounding alone may take the slope."""
        information, first, second, drift, crossed = (sums[n] for n in self._moments.values())
        centre = first / information
        return np.abs((crossed - centre * drift) / (second - centre * first))


def _like_the_whole(seen: Floats, guide: Floats) -> Floats:
    """`seen`, but at least the multiple of `guide` that it is in the whole frame."""
    return np.fmax(seen, guide * fill_nan(seen[:1] / guide[:1], 1.0))


def _dependence(method: Method, evidence: Evidence) -> DesignEffect | None:
    if (found := method.design(evidence)) is None:
        return None
    clustered, own = found
    effect = mask_unless(own.se > 0, clustered.variance / own.se**2)
    # By how many rows a row's cluster exceeds it, on average.
    companions = np.fmax(clustered.squares * own.size - 1, 0.0)
    icc = fill_nan((effect[:1] - 1) / companions[:1], 1.0).clip(0, 1)
    effect = np.fmax(effect, 1 + icc * companions)
    return DesignEffect(effect, clustered.df(effect))
