"""Bad values: finding their rows, natively or in listed columns, and raising the first problem."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import polars as pl

from polars_binmetrics._errors import BadValues, NaNValues
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.elementwise import Values, is_nan

_FIRST_CODE = 255


class Problem(NamedTuple):
    """The rows that hold a bad value, and what to tell the user."""

    column: pl.Expr
    cause: str
    remedy: str
    error: type[BadValues] = BadValues
    is_bad: Callable[[Values], Values] = lambda mask: mask
    """Marks the bad values of `column`, which by default is Boolean and marks them itself."""

    @property
    def where(self) -> pl.Expr:
        mask: pl.Expr = self.is_bad(self.column)
        return mask


class Guard:
    """Gives each problem a UInt8 code, the first the highest, so that one maximum finds it."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        self.problems = list({(p.cause, p.remedy, p.error): p for p in problems}.values())

    def codes(self, present: pl.Expr) -> pl.Expr:
        """Return each row's code, or 0. Only rows of `present` can have one."""
        code = byte(0)
        for index, problem in reversed(list(enumerate(self.problems))):
            code = pl.when(problem.where).then(byte(_FIRST_CODE - index)).otherwise(code)
        return pl.when(present).then(code).otherwise(byte(0))

    def first_code(self, occur: Iterable[bool]) -> int:
        """Return the highest code, given whether each of `problems` occurs."""
        return next((_FIRST_CODE - index for index, occurs in enumerate(occur) if occurs), 0)

    def raise_for(self, highest_code: object) -> None:
        if isinstance(highest_code, int) and _FIRST_CODE - highest_code < len(self.problems):
            problem = self.problems[_FIRST_CODE - highest_code]
            raise problem.error(problem.cause, problem.remedy)


@cache
def byte(value: int) -> pl.Expr:
    return pl.lit(value, dtype=pl.UInt8)


def nan_problem(role: str, name: str, value: pl.Expr) -> Problem:
    remedy = "fix those rows, or use fill_nan(None) to leave them out"
    return Problem(value, f"{role} {name!r} contains NaN", remedy, NaNValues, is_nan)


def nan_problems(role: str, column: Column) -> list[Problem]:
    return [nan_problem(role, column.name, column.expr)] if column.dtype.is_float() else []
