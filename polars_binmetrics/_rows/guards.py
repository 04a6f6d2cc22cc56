"""Bad values: marking their rows in a native expression, and raising once those are reduced."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from polars_binmetrics._errors import BadValues, NaNValues
from polars_binmetrics._rows.columns import Column

_FIRST_CODE = 255


class Problem(NamedTuple):
    """The rows that hold a bad value, and what to tell the user."""

    where: pl.Expr
    cause: str
    remedy: str
    error: type[BadValues] = BadValues


class Guard:
    """Gives each problem a UInt8 code, the first the highest, so that one maximum finds it."""

    def __init__(self, present: pl.Expr, problems: Sequence[Problem]) -> None:
        self._present = present
        self._problems = list({problem[1:]: problem for problem in problems}.values())

    def codes(self, otherwise: pl.Expr | None = None) -> pl.Expr:
        """Each row's code, or `otherwise`: a UInt8 far below the codes."""
        code = byte(0) if otherwise is None else otherwise
        for index, problem in reversed(list(enumerate(self._problems))):
            is_bad = self._present & problem.where
            code = pl.when(is_bad).then(byte(_FIRST_CODE - index)).otherwise(code)
        return code

    def raise_for(self, highest_code: object) -> None:
        if isinstance(highest_code, int) and _FIRST_CODE - highest_code < len(self._problems):
            problem = self._problems[_FIRST_CODE - highest_code]
            raise problem.error(problem.cause, problem.remedy)


def byte(value: int) -> pl.Expr:
    return pl.lit(value, dtype=pl.UInt8)


def nan_problem(role: str, name: str, value: pl.Expr) -> Problem:
    remedy = "fix those rows, or use fill_nan(None) to leave them out"
    return Problem(value.is_nan(), f"{role} {name!r} contains NaN", remedy, NaNValues)


def nan_problems(role: str, column: Column) -> list[Problem]:
    return [nan_problem(role, column.name, column.expr)] if column.dtype.is_float() else []
