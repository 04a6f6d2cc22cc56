"""Failing a query on bad values, from inside a native expression."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_binmetrics._rows.columns import Column


class Problem(NamedTuple):
    """The rows that hold a bad value, and what to tell the user."""

    where: pl.Expr
    message: str


def guarded(present: pl.Expr, problems: Sequence[Problem]) -> pl.Expr:
    """The mask `present`, which raises when one of its rows has a problem.

    The message is cast to a number, which fails with the message in the error. On clean rows
    Polars skips the cast, so this costs one comparison per problem and streams. Keep the result
    out of `then` and `otherwise` branches: Polars may skip those.
    """
    if not problems:
        return present
    message = pl.lit(None, dtype=pl.String)
    for where, text in reversed(problems):
        message = pl.when(present & where).then(pl.lit(f"binm: {text}")).otherwise(message)
    return present & message.cast(pl.Int8).is_null()


def nan_problems(role: str, column: Column) -> list[Problem]:
    if not column.dtype.is_float():
        return []
    remedy = "fix those rows, or use fill_nan(None) to leave them out"
    return [Problem(column.expr.is_nan(), f"{role} {column.name!r} contains NaN; {remedy}")]
