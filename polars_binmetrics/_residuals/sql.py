"""Write names and values as SQL that Polars, DuckDB and PostgreSQL read alike."""

from __future__ import annotations

from dataclasses import dataclass
from math import isfinite

import numpy as np
import polars as pl

from polars_binmetrics._binning.calendar import PER_SECOND
from polars_binmetrics._residuals.scales import Functions

NAN = "CAST('NaN' AS DOUBLE PRECISION)"
# Polars reads a plain literal as a decimal, which gives the nearest float only if it is short.
_LONGEST_PLAIN = 15


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def compared(name: str, operator: str, value: pl.Series) -> str | None:
    """Compare a column with one value of its dtype. Return None if SQL has no such literal."""
    dtype = value.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone is not None:
        # Polars' SQL has no literal with a zone.
        whole, rest = divmod(value.to_physical()[0], PER_SECOND[dtype.time_unit])
        seconds = number(whole + rest / PER_SECOND[dtype.time_unit]) if rest else whole
        return f"EXTRACT(EPOCH FROM {identifier(name)}) {operator} {seconds}"
    if isinstance(dtype, pl.Duration) and value.to_physical()[0] < 0:
        # Nor has it a negative interval.
        moved, flipped = literal(-value), operator.translate(str.maketrans("<>", "><"))
        return moved and f"{identifier(name)} * -1 {flipped} {moved}"
    written = literal(value)
    return None if written is None else f"{identifier(name)} {operator} {written}"


def literal(value: pl.Series) -> str | None:
    """Write the one value of a Series, or return None for a dtype that has no literal."""
    dtype = value.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return "'" + str(value[0]).replace("'", "''") + "'"
    if dtype == pl.Boolean:
        return "TRUE" if value[0] else "FALSE"
    if dtype == pl.Float32 and isfinite(value[0]):
        short = float(str(np.float32(value[0])))
        return number(short) if short == value[0] else f"CAST({number(short)} AS REAL)"
    if dtype.is_float():
        return number(value[0])
    if dtype.is_numeric():
        return str(value.cast(pl.String)[0])
    if dtype == pl.Date:
        return f"DATE '{value.dt.to_string('%F')[0]}'"
    if dtype == pl.Datetime:
        return f"TIMESTAMP '{value.dt.to_string('%F %T%.f')[0]}'"
    if dtype == pl.Time:
        return f"TIME '{value.dt.to_string('%T%.f')[0]}'"
    if isinstance(dtype, pl.Duration):
        length, rest = divmod(value.to_physical()[0] * 10**6, PER_SECOND[dtype.time_unit])
        return None if rest else f"INTERVAL '{length} microseconds'"
    return None


def number(value: float) -> str:
    """Write a float so that it is read back exactly."""
    if value != value:
        return NAN
    if not isfinite(value):
        return f"CAST('{'-' * (value < 0)}Infinity' AS DOUBLE PRECISION)"
    text = repr(value)
    if len(text) > _LONGEST_PLAIN or "e" in text:
        return f"CAST('{text}' AS DOUBLE PRECISION)"
    return text.removesuffix(".0")


@dataclass(frozen=True)
class Number:
    """A numeric SQL expression, on which Python's arithmetic builds further ones."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Number | float) -> Number:
        return Number(f"({self} + {_operand(other)})")

    def __sub__(self, other: Number | float) -> Number:
        return Number(f"({self} - {_operand(other)})")

    def __mul__(self, other: Number | float) -> Number:
        return Number(f"({self} * {_operand(other)})")

    def __truediv__(self, other: Number | float) -> Number:
        return Number(f"({self} / {_operand(other)})")

    def __radd__(self, other: float) -> Number:
        return _operand(other) + self

    def __rsub__(self, other: float) -> Number:
        return _operand(other) - self

    def __rmul__(self, other: float) -> Number:
        return _operand(other) * self

    def __rtruediv__(self, other: float) -> Number:
        return _operand(other) / self


def _operand(value: Number | float) -> Number:
    return value if isinstance(value, Number) else Number(number(float(value)))


def _clipped(value: Number, low: float, high: float | None) -> Number:
    raised = f"GREATEST({value}, {number(low)})"
    return Number(raised if high is None else f"LEAST({raised}, {number(high)})")


FUNCTIONS = Functions(lambda x: Number(f"LN({x})"), lambda x: Number(f"EXP({x})"), _clipped)
