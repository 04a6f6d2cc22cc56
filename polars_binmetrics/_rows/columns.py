"""Arguments as expressions, and their dtypes once Polars knows them."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from polars_binmetrics._errors import InvalidInput, WrongType

# Within one function's options. Every `rank` has a seed field, whatever its method.
_UNSEEDED = re.compile(r'"(Random|Sample)"[^\[\]]*"seed":null')


@dataclass(frozen=True, eq=False)
class Column:
    """A single-output expression with its dtype."""

    expr: pl.Expr
    dtype: pl.DataType

    @cached_property
    def name(self) -> str:
        return name_of(self.expr)

    @cached_property
    def is_stored(self) -> bool:
        """Return whether it is a column of the frame, which has a value for each row of a group."""
        return self.expr.meta.is_column()

    @property
    def as_float64(self) -> pl.Expr:
        return self.expr if self.dtype == pl.Float64 else self.expr.cast(pl.Float64)

    def numeric(self, role: str) -> Column:
        """Return this column as numbers that order as it does; `role` names it in the error."""
        if self.dtype == pl.Boolean:
            return self._cast(pl.UInt8())
        if self.dtype == pl.Null:
            return self._cast(pl.Float64())
        if not self.dtype.is_numeric():
            remedy = "cast it to a numeric dtype or Boolean"
            if self.dtype.is_nested():
                remedy = (
                    "it holds several values a row, so take out the positive class's: with "
                    "list.get(1), after struct.field('values') for a dense Spark vector"
                )
            raise WrongType(f"{role} {self.name!r} has dtype {self.dtype}", remedy)
        return self

    def is_same_column(self, other: Column) -> bool:
        if self.is_stored and other.is_stored:
            return self.name == other.name
        mine, theirs = self.expr.meta.undo_aliases(), other.expr.meta.undo_aliases()
        return (mine.meta.is_column() or mine.meta.eq(pl.element())) and mine.meta.eq(theirs)

    def _cast(self, dtype: pl.DataType) -> Column:
        return Column(self.expr.cast(dtype), dtype)


def is_wide(dtype: pl.DataType) -> bool:
    """Tell whether the dtype has 128 bits, which no NumPy array can hold."""
    return isinstance(dtype, pl.Decimal | pl.Int128 | pl.UInt128)


def name_of(expr: pl.Expr) -> str:
    """Return the output name. `pl.element()`, as in `pivot` and `list.agg`, has none of its own."""
    name = expr.meta.output_name(raise_if_undetermined=False)
    if name is None or (
        name == "literal" and "element()" in str(expr) and not expr.meta.root_names()
    ):
        return "element"
    return name


def single_column(role: str, value: object) -> pl.Expr:
    """Return a name or an expression as an expression, unless it may be several columns."""
    if isinstance(value, str):
        value = pl.col(value)
    if not isinstance(value, pl.Expr):
        raise WrongType(
            f"{role} must be a column name or an expression, got {type(value).__name__}"
        )
    if value.meta.has_multiple_outputs():
        raise InvalidInput(
            f"{role} must be one column, but {value} can expand to several; "
            "name its columns one by one, without a selector, regex or wildcard"
        )
    return value


def repeatable(expr: pl.Expr) -> pl.Expr:
    """Refuse an unseeded random expression: each sum and check would get a draw of its own."""
    # Only the serialised form shows the seed, and not every expression can be serialised.
    may_draw = re.search(r"\.(shuffle|sample\w*|rank)\(", str(expr))
    if may_draw and _UNSEEDED.search(expr.meta.serialize(format="json")):
        raise InvalidInput(
            f"{expr} is random and would be drawn several times; give it a seed, "
            "or make it a column first"
        )
    return expr


def expression_key(expr: pl.Expr) -> str:
    """Return a hash that is equal for equal expressions."""
    return hashlib.sha256(expr.meta.serialize()).hexdigest()[:16]


def with_dtypes(exprs: Sequence[pl.Expr], build: Callable[[list[Column]], pl.Expr]) -> pl.Expr:
    """Call `build` at plan time, once for each column that `exprs` expand to.

    Polars marks `pipe_with_dtype` unstable, so this is its only caller.
    """
    return pl.pipe_with_dtype(
        exprs, lambda inputs: build([Column(repeatable(expr), dtype) for expr, dtype in inputs])
    )
