"""What the method families share: argument types, and applying a metric to the receiver."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import polars as pl

from polars_binmetrics._metrics.request import method_request, value
from polars_binmetrics._rows.binary import Rows, over_rows

IntoColumn = str | pl.Expr
IntoWeight = str | pl.Expr | float | None
IntoThreshold = str | pl.Expr | float | Decimal | None


class Methods:
    def __init__(self, expr: pl.Expr) -> None:
        # A selector overloads operators as set operations.
        self._receiver = expr.as_expr() if isinstance(expr, pl.selectors.Selector) else expr

    def _apply(
        self,
        suffix: str,
        label: IntoColumn,
        weight: IntoWeight,
        pos_label: object,
        build: Callable[[Rows], pl.Expr],
    ) -> pl.Expr:
        return over_rows(self._receiver, label, weight, pos_label, build).name.suffix(f"_{suffix}")

    def _scalar(
        self, name: str, label: IntoColumn, weight: IntoWeight, pos_label: object, **options: Any
    ) -> pl.Expr:
        wanted = method_request(name, options)
        return self._apply(name, label, weight, pos_label, lambda rows: value(rows, wanted))
