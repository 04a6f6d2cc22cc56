"""Expand names, expressions and selectors into single columns."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._source import refuse_missing
from polars_binmetrics._study.arguments import IntoScores


def require_columns(schema: pl.Schema, exprs: Iterable[str | pl.Expr]) -> None:
    """Refuse, all at once, the columns that `exprs` read and the frame lacks."""
    names = [n for e in exprs for n in ([e] if isinstance(e, str) else e.meta.root_names())]
    refuse_missing(names, schema.names())


def expand(item: object, role: str, schema: pl.Schema, skip: Iterable[str] = ()) -> list[pl.Expr]:
    """Expand a name, expression or selector into single columns. A selector leaves out `skip`."""
    if isinstance(item, str) and (item in schema or not pl.col(item).meta.has_multiple_outputs()):
        return [_column_named(item, schema)]
    expr = pl.col(item) if isinstance(item, str) else item
    if not isinstance(expr, pl.Expr):
        raise WrongType(f"{role} must be a column name, expression or selector, got {item!r}")
    if not expr.meta.has_multiple_outputs():
        return [expr]
    if expr.meta.is_column_selection():
        skipped = set(skip)
        names = cs.expand_selector(schema, expr, strict=False)
        return [_column_named(name, schema) for name in names if name not in skipped]
    if len(pl.LazyFrame(schema=schema).select(expr).collect_schema()) == 1:
        return [expr]
    raise InvalidInput(f"{role} {expr} expands to several columns; list them one by one")


def score_columns(score: IntoScores, schema: pl.Schema, skip: Iterable[str] = ()) -> list[pl.Expr]:
    items = score if isinstance(score, Iterable) and not isinstance(score, str) else [score]
    skipped = list(skip)
    scores = [column for item in items for column in expand(item, "score", schema, skipped)]
    if not scores:
        raise InvalidInput(f"score {score} matches no column")
    names = [column.meta.output_name() for column in scores]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InvalidInput(f"score {repeated[0]!r} is given twice; drop or alias one")
    return scores


def require_rows(count: int) -> None:
    if count == 0:
        raise InvalidInput("the frame has no rows to audit; check its filters and weights")


def _column_named(name: str, schema: pl.Schema) -> pl.Expr:
    """Return the column of exactly this name, even one that Polars would read as a pattern."""
    if name in schema and pl.col(name).meta.has_multiple_outputs():
        return pl.nth(schema.names().index(name)).alias(name)
    return pl.col(name)
