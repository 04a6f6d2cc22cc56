"""Row weights."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._rows.columns import Column, single_column
from polars_binmetrics._rows.guards import Problem, nan_problems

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
    """The weight as Float64, and its possible problems."""
    value = weight.numeric("weight").expr.cast(pl.Float64)
    subject = f"weight {weight.name!r}"
    remedy = "weights must be finite and >= 0, so fix those rows or filter them out"
    problems = nan_problems("weight", weight)
    problems.append(Problem(value < 0, f"{subject} has negative values", remedy))
    if weight.dtype.is_float():
        too_large = f"{subject} has infinite values, or values above {MAX_WEIGHT:g}"
        problems.append(Problem(value > MAX_WEIGHT, too_large, remedy))
    return value, problems
