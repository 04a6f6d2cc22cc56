"""Student's t interval for a mean loss."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference.estimate import (
    COUNT_SLACK,
    Bounds,
    ClosedForm,
    Estimate,
    Moments,
    normal_quantile,
)
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term, every_row
from polars_binmetrics._rows.binary import Rows

# Above this many degrees of freedom the series' error is below 1e-11.
_TABLE_SIZE = 1000


def student_quantile(confidence: float, freedom: pl.Expr) -> pl.Expr:
    """The two-sided t quantile: from a table, then from the Cornish-Fisher series."""
    from scipy.special import stdtrit

    tabled = np.arange(1, _TABLE_SIZE + 1)
    z = normal_quantile(confidence)
    coefficients = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    series = pl.lit(0.0)
    for coefficient in reversed(coefficients):
        series = (series + coefficient) / freedom
    whole = (freedom + 2 * COUNT_SLACK).floor()
    index = whole.clip(0, _TABLE_SIZE + 1).cast(pl.Int64, strict=False)
    quantiles = -stdtrit(tabled, (1 - confidence) / 2)
    return index.replace_strict(pl.Series(tabled), pl.Series(quantiles), default=None).fill_null(
        pl.when(freedom > _TABLE_SIZE).then(z + series)
    )


@dataclass(frozen=True, eq=False)
class PowerSums:
    """Names and terms for the sums of a per-row loss's powers."""

    name: str
    loss: Term
    sampling: bool

    @classmethod
    def of(cls, request: Request, *, sampling: bool) -> PowerSums:
        assert isinstance(request.plan, Summed)
        return cls(*next(iter(request.plan.terms.items())), sampling)

    def key(self, order: int, weight_power: int) -> str:
        """Frequency weights repeat rows, so they are never raised to a power."""
        power = weight_power if self.sampling else 1
        if (order, power) == (1, 1):
            return self.name
        if order == 0:
            return "mass" if power == 1 else f"mass^{power}"
        return f"({self.name})^{order} w^{power}"

    def terms(self, up_to: int) -> dict[str, Term]:
        """For the central moments up to the order `up_to`."""

        def raised(rows: Rows, order: int) -> pl.Expr:
            return self.loss.value(rows) ** order

        terms = {}
        for weight_power in range(up_to + 1):
            power = weight_power if self.sampling else 1
            terms[self.key(0, weight_power)] = every_row(power)
            for order in range(1, weight_power + 1):
                terms[self.key(order, weight_power)] = Term(
                    partial(raised, order=order), weight_power=power
                )
        return terms

    def mean(self, sums: Sums) -> pl.Expr:
        mean: pl.Expr = sums[self.name] / sums["mass"]
        return mean

    def moments(self, sums: Sums) -> Moments:
        powers = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2))
        return Moments(*(sums[self.key(*power)] for power in powers))

    def estimate(self, sums: Sums) -> Estimate:
        moments, mean = self.moments(sums), self.mean(sums)
        return Estimate(mean.fill_nan(None), moments.variance_of_mean(mean).sqrt(), moments.count)


def student_bounds(estimate: Estimate, confidence: float) -> Bounds:
    margin = student_quantile(confidence, estimate.size - 1) * estimate.se
    return estimate.value - margin, estimate.value + margin


def student(request: Request, *, sampling: bool) -> ClosedForm:
    powers = PowerSums.of(request, sampling=sampling)

    def estimate(sums: Sums) -> Estimate:
        return powers.estimate(sums)._replace(value=request.value(sums))

    def bounds(found: Estimate, confidence: float) -> Bounds:
        low, high = student_bounds(found, confidence)
        return request.entry.finished(low), request.entry.finished(high)

    assert isinstance(request.plan, Summed)
    return ClosedForm("t", replace(request.plan, terms=powers.terms(2)), estimate, bounds)
