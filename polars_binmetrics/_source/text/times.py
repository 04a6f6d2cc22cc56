"""Text that holds times: ISO dates and timestamps, or whole numbers such as a week's."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import InputNote, InvalidInput, listed
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.uses import column_of

# Polars would also read 01/02/2025, and always as the first of February.
_YEAR_FIRST = r"^\d{4}[-/.]\d\d?[-/.]"
_ZONE = r"[T ].*[Z+-]"
_WHOLE, _ZONED, _LOCAL = "whole numbers", "times with a zone", "times without a zone"


def holds_dates(rows: pl.LazyFrame, name: str) -> bool:
    return _in_any_row(rows, _text(rows, name).str.contains(_YEAR_FIRST))


def refuse_unreadable_times(rows: pl.LazyFrame, name: str) -> None:
    """Fail on the first cell of a column that is neither a time nor marked as missing."""
    _kind(rows, name)
    text = _text(rows, name)
    is_moment = text.str.contains(_YEAR_FIRST) & _moment(text).is_not_null()
    found = rows.select(text=text, is_read=is_moment | _whole(text).is_not_null())
    bad = found.with_row_index(offset=1).filter(pl.col("text").is_not_null(), ~pl.col("is_read"))
    for row, cell, _ in bad.head(1).collect(engine="streaming").rows():
        raise InvalidInput(
            f"column {name!r}, data row {row:,}: {listed([cell])} is not an ISO date or time",
            "write it like 2025-01-31, 2025-01-31 14:30:00 or 2025-01-31T14:30:00+01:00, or "
            "leave the cell empty",
        )


def as_times(rows: pl.LazyFrame, name: str) -> pl.Expr:
    """Int64, Date or Datetime; in UTC if the cells have zones."""
    text, kind = _text(rows, name), _kind(rows, name)
    if kind == _WHOLE:
        return _whole(text)
    if kind == _ZONED:
        InputNote(f"column {name!r} has time zones, so its times are taken in UTC").warn()
        return _moment(text)
    local = _moment(text).dt.replace_time_zone(None)
    # A worksheet stores a date as its midnight.
    return local if _in_any_row(rows, local.dt.time() != pl.time()) else local.dt.date()


def _kind(rows: pl.LazyFrame, name: str) -> str | None:
    """Times of two kinds have no order, and are refused."""
    text = _text(rows, name)
    of_moment = pl.when(text.str.contains(_ZONE)).then(pl.lit(_ZONED)).otherwise(pl.lit(_LOCAL))
    kind = (
        pl.when(text.str.contains(_YEAR_FIRST))
        .then(of_moment)
        .when(_whole(text).is_not_null())
        .then(pl.lit(_WHOLE))
    )
    examples = rows.select(kind=kind, text=text).drop_nulls().group_by("kind").min().sort("kind")
    found = dict(examples.collect(engine="streaming").rows())
    if len(found) > 1:
        mixed = " and ".join(f"{kind} ({listed([cell])})" for kind, cell in found.items())
        raise InvalidInput(f"column {name!r} mixes {mixed}", "write them alike")
    return next(iter(found), None)


def _text(rows: pl.LazyFrame, name: str) -> pl.Expr:
    text = column_of(rows, name).cast(pl.String).str.strip_chars()
    return pl.when(~cells.tidy(text).is_in([*cells.MISSING_NUMBER, "nat"])).then(text)


def _whole(text: pl.Expr) -> pl.Expr:
    """pandas writes 3 as 3.0 in a column that has an empty cell."""
    return text.str.strip_suffix(".0").cast(pl.Int64, strict=False)


def _moment(text: pl.Expr) -> pl.Expr:
    return text.str.to_datetime(time_unit="us", time_zone="UTC", strict=False)


def _in_any_row(rows: pl.LazyFrame, holds: pl.Expr) -> bool:
    return bool(rows.select(holds.any()).collect(engine="streaming").item())
