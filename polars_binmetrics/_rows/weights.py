"""Row weights."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._rows.columns import Column, single_column
from polars_binmetrics._rows.guards import Problem, nan_problem

WeightKind = Literal["frequency", "sampling"]
# Larger weights could sum to infinity, which would turn a share into 0.
MAX_WEIGHT = 1e300


def weight_expression(weight: object) -> pl.Expr | None:
    if weight is None:
        return None
    if isinstance(weight, str | pl.Expr):
        return single_column("weight", weight)
    return pl.lit(_options.non_negative("weight", weight), dtype=pl.Float64)


def checked_weight(weight: Column) -> tuple[pl.Expr, list[Problem]]:
    """Return the weight as Float64, and its possible problems."""
    value = weight.numeric("weight").as_float64
    subject = f"weight {weight.name!r}"
    remedy = "weights must be finite and >= 0, so fix those rows or filter them out"
    negative = Problem(value, f"{subject} has negative values", remedy, is_bad=lambda w: w < 0)
    if not weight.dtype.is_float():
        return value, [negative]
    cause = f"{subject} has infinite values, or values above {MAX_WEIGHT:g}"
    too_large = Problem(value, cause, remedy, is_bad=lambda w: w > MAX_WEIGHT)
    return value, [nan_problem("weight", weight.name, value), negative, too_large]
