"""DeLong's variance of the AUC.

A row's misplacement is the share of the other class that it is wrongly ordered against. Each
class's mean misplacement is 1 - AUC, and the AUC's variance is the sum of those means' variances.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import polars as pl

from polars_binmetrics._inference.estimate import Bounds, ClosedForm, Estimate, Moments, wald_bounds
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums, Value
from polars_binmetrics._reductions.pairs import MISORDERED, midpoint_rate
from polars_binmetrics._reductions.steps import Steps, Swept

CLASS_TOTALS = {"tp": "positives", "fp": "negatives"}


def misplacement(steps: Steps, mass: str) -> Value:
    """Of the positives (`tp`) or negatives (`fp`) at each step."""
    if mass == "tp":
        return midpoint_rate(steps, "fp")
    # Subtracting before dividing leaves exactly 0 below the last positive.
    total = steps.total("tp")
    return ((total - steps.through("tp")) + (total - steps.above("tp"))) / (2 * total)


def moment_terms(
    value: Callable[[Steps, str], Value], *, sampling: bool
) -> dict[str, Callable[[Steps], Value]]:
    """The terms that `class_variances` reads, for a `value` of each class at each step."""

    def term(steps: Steps, mass: str, suffix: str, order: int) -> Value:
        weight = steps.at(mass + suffix)
        return weight * value(steps, mass) ** order if order else weight

    if sampling:
        wanted = {"count": ("^0", 0), "q": ("^2", 0), "qx": ("^2", 1), "qxx": ("^2", 2)}
    else:
        wanted = {"qxx": ("", 2)}
    return {
        f"{mass} {moment}": partial(term, mass=mass, suffix=suffix, order=order)
        for mass in CLASS_TOTALS
        for moment, (suffix, order) in wanted.items()
    }


def class_variances(sums: Sums, mean: pl.Expr, *, sampling: bool) -> pl.Expr:
    """The variance of the positives' mean plus that of the negatives'; both means are `mean`."""

    def variance(mass: str) -> pl.Expr:
        total, qxx = sums[CLASS_TOTALS[mass]], sums[f"{mass} qxx"]
        if sampling:
            count, q, qx = (sums[f"{mass} {moment}"] for moment in ("count", "q", "qx"))
        else:
            count, q, qx = total, total, total * mean
        return Moments(count, total, q, qx, qxx).variance_of_mean(mean)

    return variance("tp") + variance("fp")


def delong(request: Request, method: str, *, sampling: bool) -> ClosedForm:
    low, high = request.entry.low, request.entry.high

    def estimate(sums: Sums) -> Estimate:
        mean = sums["misordered"] / sums["positives"]
        se = (high - low) * class_variances(sums, mean, sampling=sampling).sqrt()
        counts = ("tp count", "fp count") if sampling else CLASS_TOTALS.values()
        return Estimate(request.value(sums), se, pl.min_horizontal(sums[name] for name in counts))

    def wald(found: Estimate, confidence: float) -> Bounds:
        return wald_bounds(found.value, found.se, confidence, low, high)

    terms = {**MISORDERED, **moment_terms(misplacement, sampling=sampling)}
    bounds = wald if method == "wald" else Scale(low, high).bounds
    return ClosedForm("delong", Swept(terms, request.plan.formula), estimate, bounds)
