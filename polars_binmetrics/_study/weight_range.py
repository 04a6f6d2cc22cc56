"""The checks that an audit's weights are of a size that can be counted and tested."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._rows.weights import checked_weight
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.engine import Engine

# The range of the largest sampling weight, since degrees of freedom take its fourth power.
_SAMPLING_WEIGHTS = 1e-60, 1e60
# Float64 counts by ones up to 9e15.
_MOST_OBSERVATIONS = 1e15
_LARGEST_COUNT = 9e18


def refuse_extreme_weights(engine: Engine, sampling: Sampling) -> None:
    """Refuse weights whose powers or counts would leave the range of Float64."""
    if (weight := engine.inputs.weight) is None:
        return
    value, problems = checked_weight(weight)
    # Bad values have errors of their own.
    usable = value.filter(~pl.any_horizontal(problem.where for problem in problems))

    def read(batch: pl.DataFrame) -> tuple[float, float]:
        largest, total = batch.select(largest=usable.max(), total=usable.sum()).row(0)
        return largest or 0.0, total

    def merge(parts: Sequence[tuple[float, float]]) -> tuple[float, float]:
        return max(part[0] for part in parts), sum(part[1] for part in parts)

    with naming_read_failures():
        largest, total = engine.gather(read, merge, ["weight"])
    low, high = _SAMPLING_WEIGHTS
    if sampling.repeats_rows and total > _MOST_OBSERVATIONS:
        raise InvalidInput(
            f"frequency weight {weight.name!r} adds up to {total:.3g} observations, over the limit "
            f"of {_MOST_OBSERVATIONS:g} for intervals and tests; its largest value is {largest:g}",
            "look for stray values, or take it as a sampling weight if it does not count rows",
        )
    if sampling.has_unequal_observations and largest and not low <= largest <= high:
        raise InvalidInput(
            f"the largest sampling weight {weight.name!r} is {largest:g}, outside the limits of "
            f"{low:g} and {high:g} for intervals and tests",
            "look for stray values, or divide all weights by the largest, which changes no result",
        )


def refuse_uncountable(observations: float) -> None:
    """Refuse a count that a result's Int64 columns cannot hold."""
    if observations > _LARGEST_COUNT:
        raise InvalidInput(
            f"the frequency weights add up to {observations:.3g} observations, over the limit of "
            f"{_LARGEST_COUNT:g} for whole numbers",
            "look for stray values, or cast the weight to Float64",
        )
