"""Times at a fixed offset from UTC. Polars has time zones for whole hours only."""

from __future__ import annotations

from datetime import timedelta

import polars as pl

_HOUR = timedelta(hours=1)
_ZONED_HOURS = range(-12, 15)


def at_offset(instant: pl.Expr, offset: timedelta) -> pl.Expr:
    """Times in UTC on the offset's own clock: in its time zone if it has one, or else in none."""
    hours, rest = divmod(offset, _HOUR)
    if rest or hours not in _ZONED_HOURS:
        return instant.dt.replace_time_zone(None).dt.offset_by(f"{offset.total_seconds():.0f}s")
    # These zones' names have the opposite sign.
    return instant.dt.convert_time_zone(f"Etc/GMT{-hours:+d}") if hours else instant
