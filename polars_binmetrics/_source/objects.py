"""Columns of Python objects, such as NumPy's object arrays."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from contextlib import suppress
from numbers import Real

import numpy as np
import polars as pl


def from_objects(objects: Iterable[object]) -> pl.Series:
    """Return the objects in their own dtype if they share one, and otherwise as text."""
    values = _with_nulls(objects)
    # Beside a float, longer whole numbers would be rounded into one another.
    are_numbers = all(v is None or (isinstance(v, Real) and abs(float(v)) < 2**53) for v in values)
    with suppress(TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        if (typed := pl.Series(values, strict=not are_numbers)).dtype != pl.Object:
            return typed
    return as_text(values)


def as_text(objects: Iterable[object]) -> pl.Series:
    texts = [None if value is None else str(value) for value in _with_nulls(objects)]
    return pl.Series(texts, dtype=pl.String)


def _with_nulls(objects: Iterable[object]) -> list[object]:
    """Replace NaN, the usual missing value among objects of any type, and pandas' NA by None."""
    pandas = sys.modules.get("pandas")

    def is_missing(value: object) -> bool:
        if isinstance(value, float | np.floating):
            return bool(value != value)
        return pandas is not None and (value is pandas.NA or value is pandas.NaT)

    return [None if is_missing(value) else value for value in objects]
