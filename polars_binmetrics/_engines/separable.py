"""Refuse expressions that would give other values on a part of the rows than on all of them."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import InvalidInput

_LOOKUPS = ("is_in", "replace", "replace_strict")


def refuse_unless_row_by_row(expr: pl.Expr) -> None:
    try:
        is_safe = expr.meta.is_column_selection(allow_aliasing=True) or _is_separable(expr)
    except pl.exceptions.PolarsError:  # Polars cannot tell for a Python function or a selector.
        is_safe = False
    if not is_safe:
        raise InvalidInput(
            f"with client, each worker sees only some rows, but {expr} may depend on the "
            "others; write its values to the files first, or use named columns and row-by-row "
            "Polars operations, with numbers in place of aggregates"
        )


def _is_separable(expr: pl.Expr) -> bool:
    """Return whether every operation in `expr` works row by row.

    Polars 2.0 answers for the outermost operation alone, and passes a lookup in a column.
    """
    inputs = expr.meta.pop()
    calls = tuple(f"{receiver}.{name}(" for receiver in inputs for name in _LOOKUPS)
    columns = [value for value in inputs if value.meta.root_names()]
    if len(columns) > 1 and str(expr).startswith(calls):
        return False
    return expr.meta.is_row_separable() and all(map(_is_separable, inputs))
