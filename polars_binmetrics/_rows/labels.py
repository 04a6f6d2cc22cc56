"""Which rows are positive."""

from __future__ import annotations

from datetime import datetime
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._errors import (
    InvalidInput,
    StrayLabels,
    UnnamedPositiveClass,
    WrongType,
    listed,
)
from polars_binmetrics._rows.columns import Column, is_wide
from polars_binmetrics._rows.guards import Problem, nan_problems


def binary_label(label: Column, pos_label: object) -> tuple[Column, list[Problem]]:
    """Return the label as Booleans or as numbers that must be 0 or 1, and its problems."""
    if label.dtype == pl.Null:
        return Column(label.expr.cast(pl.Boolean), pl.Boolean()), []
    problems = nan_problems("label", label)
    if pos_label is not None:
        positive = label.expr == label_literal(label, pos_label, "pos_label")
        return Column(positive, pl.Boolean()), problems
    if label.dtype == pl.Boolean:
        return label, []
    if not label.dtype.is_numeric():
        raise UnnamedPositiveClass(
            f"label {label.name!r} has dtype {label.dtype}, so the positive class is unknown",
            "name it with pos_label",
        )
    stray = Problem(
        label.expr,
        f"label {label.name!r} has values other than 0 and 1",
        "name the positive class with pos_label, filter those rows out, or check that score and "
        "label are not swapped",
        StrayLabels,
        lambda values: (values != 0) & (values != 1),
    )
    if is_wide(label.dtype):
        label = Column(label.expr == 1, pl.Boolean())
    return label, [*problems, stray]


def label_literal(label: Column, value: Any, option: str) -> pl.Expr:
    """Return `value` as a literal to compare with `label`, unless no label could equal it."""
    if isinstance(value, np.generic):
        value = value.item()
    dtype = label.dtype
    subject = f"{option} {value!r}"
    wrong_type = WrongType(
        f"{subject} is a {type(value).__name__}, but label {label.name!r} has dtype {dtype}; "
        "pass a value of the label's type"
    )
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        if not isinstance(value, str):
            raise wrong_type
        if isinstance(dtype, pl.Enum) and value not in dtype.categories:
            raise InvalidInput(
                f"{subject} is not a category of label {label.name!r}; "
                f"choose from [{listed(dtype.categories)}]"
            )
        return pl.lit(value, dtype=pl.String)
    if dtype == pl.Boolean or dtype.is_numeric():
        if not isinstance(value, Real | Decimal):
            raise wrong_type
        literal = pl.Series([value]).cast(dtype, strict=False)
        held = literal.item()
        # Floats round to the label's dtype, as thresholds do; other dtypes must hold it exactly.
        fits = held == held if dtype.is_float() else held == Decimal(str(value + 0))
        if held is None or not fits:
            raise InvalidInput(f"{subject} cannot occur in label {label.name!r} of dtype {dtype}")
        return pl.lit(held, dtype=dtype)
    if dtype.is_nested() or pl.Series([value]).dtype.base_type() != dtype.base_type():
        raise wrong_type
    if isinstance(dtype, pl.Datetime) and _is_aware(value) != (dtype.time_zone is not None):
        raise WrongType(
            f"{subject} cannot be compared with label {label.name!r} of dtype {dtype}; "
            "give both a time zone, or neither"
        )
    return pl.lit(value).cast(dtype)


def _is_aware(moment: datetime) -> bool:
    return moment.tzinfo is not None
