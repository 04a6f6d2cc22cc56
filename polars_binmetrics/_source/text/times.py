"""Text that holds times: dates and timestamps, or whole numbers such as a week's."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

import polars as pl

from polars_binmetrics._errors import (
    InputError,
    InputNote,
    InvalidInput,
    UnreadableTime,
    blamed,
    listed,
)
from polars_binmetrics._source.failures import source_changed
from polars_binmetrics._source.offsets import at_offset
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.text.time_formats import (
    DIGITS,
    ISO,
    OFFSETS,
    STYLES,
    TEXT,
    Fit,
    Style,
    fit,
    given_style,
    moment,
)
from polars_binmetrics._source.uses import column_of

_ZONE = re.compile(f"{OFFSETS}|UTC|GMT")
# Not epoch times, whose first digits can look like a date before 1900.
_DATE_IN_DIGITS = re.compile(r"(19|20|99)\d{6}(\d{4}|\d{6})?")
_SERIAL_TIME = re.compile(r"\d{5}[.,]\d+")


def holds_dates(rows: pl.LazyFrame, name: str, time_format: str | None) -> bool:
    """Judged by the first cell that is no number."""
    texts = rows.select(text=_text(rows, name))
    cell = _first(texts, cells.number(TEXT, decimal_comma=True).is_null())
    styles = [*STYLES, *([] if time_format is None else [given_style(time_format)])]
    return cell is not None and any(style.format_of(cell) for style in styles)


@dataclass(frozen=True, eq=False)
class TimeColumn:
    name: str
    rows: pl.LazyFrame
    by_file: Callable[[], Mapping[str, pl.LazyFrame]]
    """The same rows by their file's name, so that an error names the file and its own row."""

    def parsed(self, time_format: str | None, *, needs_dates: bool, has_others: bool) -> pl.Expr:
        """Int64, Date or Datetime.

        With `needs_dates`, 20250131 is a date. With `has_others`, `time_format` may be meant for
        another column of times.
        """
        first = _first(self._texts, pl.lit(True))
        if first is None:
            return self._text.str.to_date("%F")
        styles: Sequence[Style] = STYLES
        given = None if time_format is None else given_style(time_format)
        needs_none = has_others and (_is_whole(first) or ISO.format_of(first))
        if given and (given.format_of(first) or not needs_none):
            styles = [given]
        elif _is_whole(first):
            if not (needs_dates and _DATE_IN_DIGITS.fullmatch(first) and DIGITS.format_of(first)):
                return self._whole_numbers(first)
            styles = [DIGITS]
        return self._moments(self._only([fit(s, self._texts, first) for s in styles], first))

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

    def _only(self, fits: Sequence[Fit], first: str) -> Mapping[str, str]:
        """The formats of the only reading that every cell has."""
        whole = [found for found in fits if found.stray is None]
        if whole and all(self._agree(whole[0], other) for other in whole[1:]):
            return whole[0].examples
        if whole:
            ways = (f"{f.style.name} ({next(iter(f.examples))})" for f in whole)
            raise self._unreadable(
                first, f"may be {' or '.join(ways)}, and no other cell tells which"
            )
        style, examples, stray, _ = max(fits, key=lambda found: (found.reach, len(found.examples)))
        assert stray is not None
        if examples and style is not DIGITS and len(fits) > 1 and _is_whole(stray):
            raise self._mixed({"dates": first, "whole numbers": stray})
        if examples:
            raise self._unreadable(stray, f"is not {style.name}, as {listed([first])} is")
        if len(fits) > 1 and _SERIAL_TIME.fullmatch(stray):
            raise InvalidInput(
                f"column {self.name!r} holds {listed([stray])}, which may be a spreadsheet's "
                "serial day",
                "give those cells a date format, and save the file again",
            )
        raise self._unreadable(
            stray, f"is not {style.name}" + ", nor in another known format" * (len(fits) > 1)
        )

    def _agree(self, one: Fit, other: Fit) -> bool:
        """The order does not matter to a column of New Year's days."""
        differs = moment(TEXT, list(one.examples)) != moment(TEXT, list(other.examples))
        return _first(self._texts, differs) is None

    def _moments(self, examples: Mapping[str, str]) -> pl.Expr:
        formats = list(examples)
        kinds = {
            f"times {'with' if _ZONE.search(form) else 'without'} a zone": cell
            for form, cell in examples.items()
        }
        if len(kinds) > 1:
            raise self._mixed(dict(sorted(kinds.items())))
        instant = moment(self._text, formats)
        if not _ZONE.search(formats[0]):
            local = instant.dt.replace_time_zone(None)
            # A worksheet stores a date as its midnight.
            has_clock = moment(TEXT, formats).dt.time() != pl.time()
            return local if _first(self._texts, has_clock) else local.dt.date()
        # `%Z` passes over a zone, which leaves the wall clock.
        clock = moment(self._text, [re.sub(OFFSETS, "%Z", form) for form in formats])
        found = self.rows.select((clock - instant).drop_nulls().unique())
        offsets: list[timedelta] = found.collect(engine="streaming").to_series().to_list()
        if len(offsets) == 1:
            return at_offset(instant, offsets[0])
        InputNote(f"column {self.name!r} has several offsets, so its times are taken in UTC").warn()
        return instant

    def _mixed(self, examples: Mapping[str, str]) -> InvalidInput:
        mixed = " and ".join(f"{kind} ({listed([cell])})" for kind, cell in examples.items())
        return InvalidInput(f"column {self.name!r} mixes {mixed}", "write them alike")

    def _unreadable(self, cell: str, complaint: str) -> InputError:
        remedy = (
            "write it like 2025-01-31 14:30:00, or name its format: with --time-format in "
            f"`binm audit`, or as pl.col({self.name!r}).str.to_datetime(format)"
        )
        for file, rows in self.by_file().items():
            texts = rows.select(text=_text(rows, self.name)).with_row_index(offset=1)
            for row, _ in texts.filter(text=cell).head(1).collect(engine="streaming").rows():
                cause = f"column {self.name!r}, data row {row:,}: {listed([cell])} {complaint}"
                return blamed(UnreadableTime(cause, remedy), file)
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
