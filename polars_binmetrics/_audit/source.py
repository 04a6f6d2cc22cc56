"""The frame an audit reads, and the checks that only a whole frame allows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import (
    MOST_LISTED,
    InvalidInput,
    TooManyClasses,
    UnnamedPositiveClass,
    WrongType,
    listed,
)
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.labels import label_literal
from polars_binmetrics._source import Uses, open_source, refuse_missing

IntoScores = str | pl.Expr | Sequence[str | pl.Expr]
Collect = Callable[[pl.LazyFrame], pl.DataFrame]
"""Runs a query whose result is small: here, or on a cluster."""


def as_lazy(frame: Any) -> pl.LazyFrame:
    """Every column that can be read, typed for a search."""
    source = open_source(frame)
    return source.read(Uses(features=[n for n, d in source.schema.items() if d != pl.Object]))


def require_columns(schema: pl.Schema, exprs: Iterable[str | pl.Expr]) -> None:
    """Refuse, all at once, the columns that `exprs` read and the frame lacks."""
    names = [n for e in exprs for n in ([e] if isinstance(e, str) else e.meta.root_names())]
    refuse_missing(names, schema.names())


def expand(item: object, role: str, schema: pl.Schema, skip: Iterable[str] = ()) -> list[pl.Expr]:
    """A name, expression or selector as single columns; a selector leaves out those in `skip`."""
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


def check_labels(
    frame: pl.LazyFrame, label: Column, pos_label: object, collect: Collect = pl.LazyFrame.collect
) -> None:
    """Refuse more than two classes, and a positive class that is unnamed or never occurs."""
    present = label.expr.drop_nulls()
    if label.dtype.is_float():
        present = present.drop_nans()  # NaN has its own error
    found = collect(frame.select(present.unique()).head(MOST_LISTED + 1)).to_series().sort()
    values = listed(found) or "none"
    subject = f"label {label.name!r}"
    if len(found) > 2:
        raise TooManyClasses(
            f"{subject} has more than two values: {values}",
            "filter out the extra rows, or pass "
            f"a Boolean expression such as pl.col({label.name!r}) == {found[-1]!r}",
        )
    if pos_label is None:
        if not (label.dtype.is_numeric() or label.dtype in (pl.Boolean, pl.Null)):
            raise UnnamedPositiveClass(
                f"{subject} has the values {values}", "name the positive with pos_label"
            )
    elif not pl.select((found == label_literal(label, pos_label, "pos_label")).any()).item():
        raise InvalidInput(
            f"{subject} never equals pos_label {pos_label!r}; its values are {values}"
        )


def _column_named(name: str, schema: pl.Schema) -> pl.Expr:
    """The column of exactly this name, even one that Polars would read as a pattern."""
    if name in schema and pl.col(name).meta.has_multiple_outputs():
        return pl.nth(schema.names().index(name)).alias(name)
    return pl.col(name)
