"""Times at a fixed offset from UTC. Polars has time zones for whole hours only."""

from __future__ import annotations

from collections.abc import Collection
from datetime import timedelta

import polars as pl

from polars_binmetrics._errors import InputNote

_HOUR = timedelta(hours=1)
_ZONED_HOURS = range(-12, 15)


def at_offset(instant: pl.Expr, offset: timedelta) -> pl.Expr:
    """Return UTC times on an offset's clock: in its time zone if it has one, or else in none."""
    hours, rest = divmod(offset, _HOUR)
    if rest or hours not in _ZONED_HOURS:
        return instant.dt.replace_time_zone(None).dt.offset_by(f"{offset.total_seconds():.0f}s")
    # These zones' names have the opposite sign.
    return instant.dt.convert_time_zone(f"Etc/GMT{-hours:+d}") if hours else instant


def as_text_at(instant: pl.Expr, offset: timedelta) -> pl.Expr:
    """Return times in UTC as ISO text at `offset`."""
    hours, minutes = divmod(abs(offset) // timedelta(minutes=1), 60)
    suffix = f"{'-' if offset < timedelta(0) else '+'}{hours:02}:{minutes:02}"
    return at_offset(instant, offset).dt.to_string("%F %T%.f") + suffix


def only_offset(name: str, offsets: Collection[timedelta | None]) -> timedelta | None:
    """Return the one offset among a column's distinct `offsets`, or warn that there are several."""
    if len(offsets) == 1:
        return next(iter(offsets))
    InputNote(f"column {name!r} has several offsets, so its times are taken in UTC").warn()
    return None
