"""Checks on plain Python options, made when an expression is built."""

from __future__ import annotations

import difflib
import math
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import TypeVar

import numpy as np

from polars_binmetrics._errors import InvalidOption, WrongType

Choice = TypeVar("Choice")


def number(name: str, value: object, low: float, high: float, ends: str = "[]") -> float:
    """Return `value` as a float, if it lies in the interval whose brackets are `ends`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongType(f"{name} must be a number, got {value!r}")
    result = float(value)
    above = result > low if ends[0] == "(" else result >= low
    below = result < high if ends[1] == ")" else result <= high
    if not (above and below):
        raise InvalidOption.of(
            name, f"must lie in {ends[0]}{low:g}, {high:g}{ends[1]}, got {value!r}"
        )
    return result


def positive(name: str, value: object) -> float:
    return number(name, value, 0, math.inf, "()")


def non_negative(name: str, value: object) -> float:
    return number(name, value, 0, math.inf, "[)")


def confidence_level(value: object) -> float:
    return number("confidence", value, 0, 1, "()")


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise WrongType(f"{name} must be a whole number, got {value!r}")
    result = int(value)
    if result < low:
        raise InvalidOption.of(name, f"must be at least {low}, got {result}")
    if high is not None and result > high:
        raise InvalidOption.of(name, f"must be at most {high:,}, got {result:,}")
    return result


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise WrongType(f"{name} must be True or False, got {value!r}")
    return bool(value)


def choice(name: str, value: Choice, allowed: Collection[Choice]) -> Choice:
    if value not in list(allowed):
        listed = ", ".join(map(repr, allowed))
        raise InvalidOption.of(name, f"must be one of {listed}; got {value!r}")
    return value


def near_matches(word: str, known: Iterable[str]) -> list[str]:
    """Return the known names that `word` may be a misspelling of, ignoring case."""
    by_folded = {name.casefold(): name for name in known}
    return [by_folded[match] for match in difflib.get_close_matches(word.casefold(), by_folded)]


def did_you_mean(names: Iterable[str]) -> str:
    listed = " or ".join(map(repr, names))
    return f" (did you mean {listed}?)" if listed else ""
