"""Keeping an audit's weights to a size that can be counted and tested."""

from __future__ import annotations

import math
from collections.abc import Sequence

import polars as pl

from polars_binmetrics._errors import InputNote, InvalidInput
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.request import MetricLike, is_in_units_of_weight
from polars_binmetrics._rows.weights import MAX_WEIGHT, checked_weight
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.engine import Engine

# Degrees of freedom take the fourth power of a sampling weight, which must fit Float64.
_LARGEST_EXPONENT = 200
# Float64 counts by ones up to 9e15.
_MOST_OBSERVATIONS = 1e15
_LARGEST_COUNT = 9e18


def weight_factor(engine: Engine, sampling: Sampling, metrics: Sequence[MetricLike]) -> float:
    """Return the power of two that brings the largest sampling weight within about 1e-60 to 1e60.

    Only the ratios of such weights matter, and a power of two rounds none of them.
    """
    if not sampling.has_unequal_observations or (weight := engine.inputs.weight) is None:
        return 1.0
    largest, _ = _largest_and_total(engine)
    exponent = math.frexp(largest)[1]
    # A weight that is too large has an error of its own.
    if abs(exponent) <= _LARGEST_EXPONENT or largest > MAX_WEIGHT:
        return 1.0
    subject = f"the largest sampling weight {weight.name!r} is {largest:g}"
    if any(map(is_in_units_of_weight, metrics)):
        raise InvalidInput(
            f"{subject}, outside the limits of 1e-60 and 1e60 for a metric with k",
            "divide the weights and k by it, or give a fraction",
        )
    factor = math.ldexp(1.0, int(math.copysign(_LARGEST_EXPONENT, exponent)) - exponent)
    InputNote(
        f"{subject}, so all were multiplied by {factor:.3g}, which changes only sums of weights"
    ).warn()
    return factor


def refuse_too_many_observations(engine: Engine, sampling: Sampling) -> None:
    """Refuse frequency weights whose sum is too large for a test to count."""
    if not sampling.repeats_rows or (weight := engine.inputs.weight) is None:
        return
    largest, total = _largest_and_total(engine)
    if total > _MOST_OBSERVATIONS and largest <= MAX_WEIGHT:
        raise InvalidInput(
            f"frequency weight {weight.name!r} adds up to {total:.3g} observations, over the limit "
            f"of {_MOST_OBSERVATIONS:g} for intervals and tests; its largest value is {largest:g}",
            "look for stray values, or take it as a sampling weight if it does not count rows",
        )


def _largest_and_total(engine: Engine) -> tuple[float, float]:
    value, _ = checked_weight(engine.inputs.column("weight"))
    usable = value.filter(value.is_finite() & (value > 0))

    def read(batch: pl.DataFrame) -> tuple[float, float]:
        largest, total = batch.select(largest=usable.max(), total=usable.sum()).row(0)
        return largest or 0.0, total

    def merge(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
        return max(part[0] for part in parts), sum(part[1] for part in parts)

    with naming_read_failures():
        return engine.gather(read, merge, ["weight"])


def refuse_uncountable(observations: float) -> None:
    """Refuse a count that a result's Int64 columns cannot hold."""
    if observations > _LARGEST_COUNT:
        raise InvalidInput(
            f"the frequency weights add up to {observations:.3g} observations, over the limit of "
            f"{_LARGEST_COUNT:g} for whole numbers",
            "look for stray values, or cast the weight to Float64",
        )
