"""The formats in which times are read, and which of them a column's cells are in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p")
_BARE_CLOCKS = ("%H%M%S%.f", "%H%M")
# A space in a format stands for any number of spaces, or none. `%#z` also reads Z.
_ZONES = ("", " %#z", " UTC", " GMT", " UTC%#z", " GMT%#z", " %#z UTC")
OFFSETS = r"%[#:]*z"
TEXT = pl.col("text")


@dataclass(frozen=True)
class Style:
    """A style lists formats that may share a column, since they read no cell in two ways."""

    name: str
    days: Sequence[str]
    clocks: Sequence[str] = tuple(f"{gap}{clock}" for gap in (" ", ", ") for clock in _CLOCKS)

    def format_of(self, cell: str) -> str | None:
        one = pl.DataFrame({"text": [cell]})
        days = self.days
        if self.clocks:
            found = (TEXT.str.to_date(day, strict=False, exact=False) for day in days)
            days = _formats_that_parse(one, days, list(found))
        times = ["", *(clock + zone for clock in self.clocks for zone in _ZONES)]
        formats = [day + time for day in days for time in times]
        return next(
            iter(_formats_that_parse(one, formats, [parse_datetime(TEXT, [f]) for f in formats])),
            None,
        )


def _with_separators(*days: str) -> list[str]:
    return [day.replace("/", separator) for day in days for separator in "/-."]


_ISO_CLOCKS = [gap + clock for gap in " T" for clock in (*_CLOCKS, *_BARE_CLOCKS)]
ISO = Style("an ISO date or time", _with_separators("%Y/%m/%d"), _ISO_CLOCKS)
DIGITS = Style("a date like 20250131", ["%Y%m%d"], _ISO_CLOCKS)
STYLES = (
    ISO,
    DIGITS,
    Style("a day-first date", _with_separators("%d/%m/%Y", "%d/%m/%y")),
    Style("a month-first date", _with_separators("%m/%d/%Y", "%m/%d/%y")),
    Style("a year-first date", _with_separators("%y/%m/%d")),
    Style(
        "a date with its month's name",
        [
            *("%d-%B-%Y", "%d-%B-%y", "%d/%B/%Y", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%Y-%B-%d"),
            *("%A, %d %B %Y", "%A, %B %d, %Y"),
        ],
        [gap + clock for gap in (" ", ", ", ":") for clock in _CLOCKS],
    ),
)


def given_style(time_format: str) -> Style:
    # Python's `%z` reads Z too.
    spelt_out = time_format.replace("%+", "%Y-%m-%dT%H:%M:%S%.f%z").replace("%z", "%#z")
    return Style(f"a time in the format {time_format!r}", [spelt_out], ())


class StyleMatch(NamedTuple):
    style: Style
    examples: dict[str, str]
    """Each format that the cells need, with the first cell in it."""
    stray: str | None
    """The first cell that the style cannot read."""
    stray_position: int
    """The position of that cell."""


def match_style(style: Style, texts: pl.LazyFrame, first: str) -> StyleMatch:
    """Find the formats of `style` that the cells need, and the first cell that fits none.

    Each pass stops at the first cell that needs another format, so only the last reads them all.
    """
    examples: dict[str, str] = {}
    position, cell = 0, first
    while (found := style.format_of(cell)) is not None and found not in examples:
        examples[found] = cell
        unread = texts.with_row_index().filter(
            TEXT.is_not_null() & parse_datetime(TEXT, list(examples)).is_null()
        )
        rest = unread.head(1).collect(engine="streaming")
        if rest.is_empty():
            return StyleMatch(style, examples, None, 0)
        position, cell = rest.row(0)
    return StyleMatch(style, examples, cell, position)


def parse_datetime(text: pl.Expr, formats: Sequence[str]) -> pl.Expr:
    """Parse to UTC by the first format that fits. A time without an offset keeps its clock."""

    def parsed(time_format: str) -> pl.Expr:
        found = text.str.to_datetime(time_format, time_unit="us", time_zone="UTC", strict=False)
        # `%Y` would read 31/01/25 as the year 25, and `%s` milliseconds as the year 57000.
        has_four_digits = found.dt.year().is_between(1000, 9999)
        return pl.when(has_four_digits | text.str.contains(r"^0\d{3}[-/.]")).then(found)

    return pl.coalesce(map(parsed, formats))


def _formats_that_parse(
    one: pl.DataFrame, formats: Sequence[str], values: list[pl.Expr]
) -> list[str]:
    named = (value.alias(name) for name, value in zip(formats, values, strict=True))
    return [column.name for column in one.select(named) if not column.has_nulls()]
