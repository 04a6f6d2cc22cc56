"""Sentences as HTML, in which users' text stays text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from markupsafe import Markup

from polars_binmetrics import _wording as wording


def say(template: str, *values: object) -> Markup:
    """Fill a template of markup. The values, which hold users' text, are escaped."""
    return Markup(template).format(*values)


def named(names: Sequence[str], separator: str = ", ") -> Markup:
    shown, more = wording.some_of(names)
    return Markup(separator).join(say("<b>{}</b>", name) for name in shown) + more


def bounds(row: Mapping[str, Any], sign: int = 1) -> str | None:
    if row["ci_low"] is None or row["ci_high"] is None:
        return None
    return " to ".join(map(wording.number, sorted((sign * row["ci_low"], sign * row["ci_high"]))))


def interval(row: Mapping[str, Any], confidence: float, sign: int = 1) -> str:
    found = bounds(row, sign)
    return f"{wording.percent(confidence)} interval {found}" if found else "no interval"
