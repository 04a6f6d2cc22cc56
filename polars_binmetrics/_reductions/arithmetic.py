"""Arithmetic that reads the same on Polars expressions and on NumPy arrays.

Formulas use only these helpers, operators, `abs` and `.clip(low, high)`. So one formula serves a
group's totals, the steps of a sweep, a bootstrap replicate and merged pieces. NaN stands for
"undefined" until the last step turns it into null.
"""

from __future__ import annotations

import math
from typing import Any, Protocol

import numpy as np
import polars as pl

Value = Any
"""A Polars expression or a NumPy array, of Float64."""

_TINY = math.ulp(0.0)


class Sums(Protocol):
    """A reduction's results by name."""

    def __getitem__(self, name: str, /) -> Value: ...


def quotient(numerator: Value, denominator: Value) -> Value:
    """Undefined, not infinite, where the denominator is 0."""
    return numerator / denominator * one_if_any(denominator)


def one_if_any(amount: Value) -> Value:
    """1, or undefined where `amount` is 0."""
    return amount / amount


def share_or_zero(part: Value, whole: Value) -> Value:
    """`part / whole`, and 0 where both are 0."""
    return part / whole.clip(_TINY, None)


def log(value: Value) -> Value:
    return value.log() if isinstance(value, pl.Expr) else np.log(value)


def finite_log(value: Value) -> Value:
    """A logarithm that stays finite at 0, for terms whose other factor is 0 there."""
    return log(value.clip(_TINY, None))


def sqrt(value: Value) -> Value:
    return value.sqrt() if isinstance(value, pl.Expr) else np.sqrt(value)


def sign(value: Value) -> Value:
    return value.sign() if isinstance(value, pl.Expr) else np.sign(value)
