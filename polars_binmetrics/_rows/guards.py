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


def all_clean(present: pl.Expr, problems: Sequence[Problem]) -> pl.Expr:
    """An aggregation that is true, or raises the first problem that a `present` row has.

    The message is cast to a number, which fails with the message in the error. That streams, and
    costs a comparison per problem. Use the result as the condition of the outermost `when`:
    Polars may skip what stands in a branch.
    """
    where_of = {f"binm: {message}": where for where, message in problems}
    code = pl.lit(None, dtype=pl.UInt8)
    for index, where in reversed(list(enumerate(where_of.values()))):
        code = pl.when(present & where).then(pl.lit(index, dtype=pl.UInt8)).otherwise(code)
    text = pl.element().replace_strict(
        dict(enumerate(where_of)), default=None, return_dtype=pl.String
    )
    # Polars 2.0 streams `replace_strict` in a group only from inside a list.
    message = pl.list(code.min()).list.eval(text).list.first()
    return message.cast(pl.Int8).is_null()


def nan_problem(role: str, name: str, value: pl.Expr) -> Problem:
    remedy = "fix those rows, or use fill_nan(None) to leave them out"
    return Problem(value.is_nan(), f"{role} {name!r} contains NaN; {remedy}")


def nan_problems(role: str, column: Column) -> list[Problem]:
    return [nan_problem(role, column.name, column.expr)] if column.dtype.is_float() else []
