"""Text that holds times: dates and timestamps, or whole numbers such as a week's."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

import polars as pl

from polars_binmetrics._errors import (
    InputError,
    InvalidInput,
    UnreadableTime,
    blamed,
    listed,
)
from polars_binmetrics._source.failures import source_changed
from polars_binmetrics._source.offsets import only_offset
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.text.time_formats import (
    DIGITS,
    ISO,
    OFFSETS,
    STYLES,
    TEXT,
    Style,
    StyleMatch,
    given_style,
    match_style,
    parse_datetime,
)
from polars_binmetrics._source.uses import column_of

_ZONE = re.compile(f"{OFFSETS}|UTC|GMT")
# Not epoch times, whose first digits can look like a date before 1900.
_DATE_IN_DIGITS = re.compile(r"(19|20|99)\d{6}(\d{4}|\d{6})?")
_SERIAL_TIME = re.compile(r"\d{5}[.,]\d+")


def holds_dates(rows: pl.LazyFrame, name: str, time_format: str | None) -> bool:
    """Return whether the first cell that is no number is a date."""
    texts = rows.select(text=_text(rows, name))
    cell = _first(texts, cells.number(TEXT, decimal_comma=True).is_null())
    styles = [*STYLES, *([] if time_format is None else [given_style(time_format)])]
    return cell is not None and any(style.format_of(cell) for style in styles)


class ParsedTimes(NamedTuple):
    values: pl.Expr
    """It gives Int64, Date or Datetime, which is in UTC if the cells have zones."""
    utc_offset: timedelta | None = None
    """The offset that all the cells were written at."""


@dataclass(frozen=True, eq=False)
class TimeColumn:
    name: str
    rows: pl.LazyFrame
    by_file: Callable[[], Mapping[str, pl.LazyFrame]]
    """The same rows by their file's name, so that an error names the file and its own row."""
    time_format: str | None = None

    def parse(self, *, needs_dates: bool, has_others: bool) -> ParsedTimes:
        """Return the column's times, in the only format that fits all its cells.

        With `needs_dates`, 20250131 is a date. With `has_others`, `time_format` may be meant for
        another column of times.
        """
        first = self._first_cell
        if first is None:
            return ParsedTimes(self._text.str.to_date("%F"))
        styles: Sequence[Style] = STYLES
        given = None if self.time_format is None else given_style(self.time_format)
        is_digits = needs_dates and self.starts_with_date_in_digits
        is_count = _is_whole(first) and not needs_dates
        needs_none = has_others and (is_digits or is_count or ISO.format_of(first))
        if given and (given.format_of(first) or not needs_none):
            styles = [given]
        elif is_digits:
            styles = [DIGITS]
        elif _is_whole(first):
            return ParsedTimes(self._whole_numbers(first))
        return self._datetimes(
            self._unambiguous_formats([match_style(s, self._texts, first) for s in styles], first)
        )

    def parse_iso(self) -> ParsedTimes:
        """Return times that were typed before they became text, so that no format applies."""
        return self._datetimes(self._formats_in(ISO))

    def dates_from_digits(self, integers: pl.Expr) -> pl.Expr:
        """Return the dates that `integers`, the expression that gave this column, spells."""
        return self._without_zone(integers.cast(pl.String), list(self._formats_in(DIGITS)))

    @property
    def starts_with_date_in_digits(self) -> bool:
        first = self._first_cell
        return bool(first and _DATE_IN_DIGITS.fullmatch(first) and DIGITS.format_of(first))

    @cached_property
    def _first_cell(self) -> str | None:
        return _first(self._texts, pl.lit(True))

    @cached_property
    def _text(self) -> pl.Expr:
        return _text(self.rows, self.name)

    @cached_property
    def _texts(self) -> pl.LazyFrame:
        return self.rows.select(text=self._text)

    def _whole_numbers(self, first: str) -> pl.Expr:
        if (stray := _first(self._texts, TEXT.cast(pl.Int64, strict=False).is_null())) is None:
            return self._text.cast(pl.Int64)
        if ISO.format_of(stray):
            raise self._mixed({"dates": stray, "whole numbers": first})
        raise self._unreadable(stray, f"is not a whole number, as {listed([first])} is")

    def _formats_in(self, style: Style) -> Mapping[str, str]:
        first = self._first_cell
        return (
            {"%F": ""}
            if first is None
            else self._unambiguous_formats([match_style(style, self._texts, first)], first)
        )

    def _unambiguous_formats(self, matches: Sequence[StyleMatch], first: str) -> Mapping[str, str]:
        """Return the formats of the only style that reads every cell, or refuse the column."""
        whole = [found for found in matches if found.stray is None]
        if whole and all(self._agree(whole[0], other) for other in whole[1:]):
            return whole[0].examples
        if whole:
            ways = (f"{f.style.name} ({next(iter(f.examples))})" for f in whole)
            raise self._unreadable(
                first, f"may be {' or '.join(ways)}, and no other cell tells which"
            )
        style, examples, stray, _ = max(
            matches, key=lambda found: (found.stray_position, len(found.examples))
        )
        assert stray is not None
        if examples and style is not DIGITS and len(matches) > 1 and _is_whole(stray):
            raise self._mixed({"dates": first, "whole numbers": stray})
        if examples:
            raise self._unreadable(stray, f"is not {style.name}, as {listed([first])} is")
        if len(matches) > 1 and _SERIAL_TIME.fullmatch(stray):
            raise InvalidInput(
                f"column {self.name!r} holds {listed([stray])}, which may be a spreadsheet's "
                "serial day",
                "give those cells a date format, and save the file again",
            )
        raise self._unreadable(
            stray, f"is not {style.name}" + ", nor in another known format" * (len(matches) > 1)
        )

    def _agree(self, one: StyleMatch, other: StyleMatch) -> bool:
        """Return whether two styles give the same times, as they do for New Year's days."""
        differs = parse_datetime(TEXT, list(one.examples)) != parse_datetime(
            TEXT, list(other.examples)
        )
        return _first(self._texts, differs) is None

    def _datetimes(self, examples: Mapping[str, str]) -> ParsedTimes:
        formats = list(examples)
        kinds = {
            f"times {'with' if _ZONE.search(form) else 'without'} a zone": cell
            for form, cell in examples.items()
        }
        if len(kinds) > 1:
            raise self._mixed(dict(sorted(kinds.items())))
        if not _ZONE.search(formats[0]):
            return ParsedTimes(self._without_zone(self._text, formats))
        instant = parse_datetime(self._text, formats)
        # `%Z` passes over a zone, which leaves the wall clock.
        clock = parse_datetime(self._text, [re.sub(OFFSETS, "%Z", form) for form in formats])
        found = self.rows.select((clock - instant).drop_nulls().unique())
        offsets: list[timedelta] = found.collect(engine="streaming").to_series().to_list()
        return ParsedTimes(instant, only_offset(self.name, offsets))

    def _without_zone(self, text: pl.Expr, formats: Sequence[str]) -> pl.Expr:
        local = parse_datetime(text, formats).dt.replace_time_zone(None)
        # A worksheet stores a date as its midnight.
        has_clock = parse_datetime(TEXT, formats).dt.time() != pl.time()
        return local if _first(self._texts, has_clock) else local.dt.date()

    def _mixed(self, examples: Mapping[str, str]) -> InvalidInput:
        mixed = " and ".join(f"{kind} ({listed([cell])})" for kind, cell in examples.items())
        return InvalidInput(f"column {self.name!r} mixes {mixed}", "write them alike")

    def _unreadable(self, cell: str, complaint: str) -> InputError:
        kind: type[InvalidInput] = UnreadableTime
        remedy = (
            "write it like 2025-01-31 14:30:00, or name its format: with --time-format in "
            f"`binm audit`, or as pl.col({self.name!r}).str.to_datetime(format)"
        )
        if self.time_format is not None:
            kind, remedy = InvalidInput, "mend the cell, or correct the format"
        elif self.rows.collect_schema()[self.name].is_integer():
            kind, remedy = InvalidInput, "mend that value, or make it null"
        for file, rows in self.by_file().items():
            texts = rows.select(text=_text(rows, self.name)).with_row_index(offset=1)
            for row, _ in texts.filter(text=cell).head(1).collect(engine="streaming").rows():
                cause = f"column {self.name!r}, data row {row:,}: {listed([cell])} {complaint}"
                return blamed(kind(cause, remedy), file) if file else kind(cause, remedy)
        return source_changed()


def _text(rows: pl.LazyFrame, name: str) -> pl.Expr:
    text = column_of(rows, name).cast(pl.String).str.strip_chars()
    # pandas writes 3 as 3.0 in a column that has an empty cell.
    plain = pl.when(text.str.contains(r"^-?\d+\.0$")).then(text.str.strip_suffix(".0"))
    return pl.when(~cells.tidy(text).is_in([*cells.MISSING_NUMBER, "nat"])).then(
        plain.otherwise(text)
    )


def _is_whole(cell: str) -> bool:
    return not pl.Series([cell]).cast(pl.Int64, strict=False).has_nulls()


def _first(texts: pl.LazyFrame, holds: pl.Expr) -> str | None:
    found = texts.filter(TEXT.is_not_null() & holds).head(1).collect(engine="streaming")
    return found.item() if found.height else None
