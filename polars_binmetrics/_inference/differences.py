"""What tests of a difference share."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference.estimate import Bounds
from polars_binmetrics._inference.resampling import Floats

TEST_COLUMNS = ("ci_low", "ci_high", "p_value", "z")
"""`z` is the difference in standard errors. It orders findings whose p-values underflow."""


class Interval(NamedTuple):
    value: pl.Expr
    low: pl.Expr
    high: pl.Expr


def difference_bounds(
    first: Interval, second: Interval, correlation: pl.Expr | float = 0.0
) -> Bounds:
    """Each bound from the two margins that point its way. On Wilson intervals, Newcombe's."""

    def margin(one: pl.Expr, two: pl.Expr) -> pl.Expr:
        return (one * one + two * two - 2 * correlation * one * two).clip(lower_bound=0.0).sqrt()

    difference = first.value - second.value
    return (
        difference - margin(first.value - first.low, second.high - second.value),
        difference + margin(first.high - first.value, second.value - second.low),
    )


def p_values(frame: pl.DataFrame, test: Callable[..., Floats], *inputs: pl.Expr) -> pl.Series:
    columns = frame.select(expr.cast(pl.Float64).alias(str(i)) for i, expr in enumerate(inputs))
    with np.errstate(all="ignore"):
        return pl.Series(test(*(column.to_numpy() for column in columns)), dtype=pl.Float64)


def test_result(
    frame: pl.DataFrame, bounds: Bounds, p_value: pl.Expr | pl.Series, z: pl.Expr
) -> pl.DataFrame:
    result = frame.with_columns(ci_low=bounds[0], ci_high=bounds[1], p_value=p_value, z=z)
    return result.select(TEST_COLUMNS).fill_nan(None)


def untested(frame: pl.DataFrame) -> pl.DataFrame:
    unknown = pl.lit(None, dtype=pl.Float64)
    return test_result(frame, (unknown, unknown), unknown, unknown)
