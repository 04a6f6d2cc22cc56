"""Where periods of one length start. Every time here is the integer that its dtype stores."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import polars as pl

LARGEST_TIME = 2**63 - 1
PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}

_DURATION = re.compile(r"(\d+(ns|us|ms|s|mo|m|h|d|w|q|y))+")
_WHOLE_DAYS = re.compile(r"(\d+(mo|d|w|q|y))+")
_EPOCH = datetime(1970, 1, 1)
# Polars panics on dates beyond about 262,000 years.
_MOST_DAYS = 200_000 * 365


def is_duration(text: str) -> bool:
    return bool(_DURATION.fullmatch(text) and re.search("[1-9]", text))


def is_whole_days(duration: str) -> bool:
    return bool(_WHOLE_DAYS.fullmatch(duration))


@dataclass(frozen=True, eq=False)
class Calendar:
    """It cuts times in two steps: `floor` on every row, then `starts` on the distinct results."""

    dtype: pl.DataType
    every: str | int

    @property
    def zone(self) -> str | None:
        return getattr(self.dtype, "time_zone", None)

    @cached_property
    def follows_wall_clock(self) -> bool:
        """Whether a period is one, even if the clocks go back in it. A repeated hour is two."""
        if self.zone is None:
            return False
        end = pl.Series([_EPOCH]).dt.offset_by(str(self.every))
        return bool((end > _EPOCH + timedelta(hours=1)).item())

    def floor(self, time: pl.Expr) -> pl.Expr:
        """Round times down to their period, on the wall clock if the periods follow it."""
        if isinstance(self.every, int):
            return _stored(time) // self.every * self.every
        clock = time.dt.replace_time_zone(None) if self.follows_wall_clock else time
        return _stored(clock.dt.truncate(self.every))

    def starts(self, floors: pl.Series) -> pl.Series:
        """Return the first instant of the periods that `floor` gave."""
        if not self.follows_wall_clock:
            return floors
        clock = floors.cast(self._naive_dtype)
        found = self._instants(clock)
        # Where the clocks skipped a start, the period opens after the gap.
        while found.has_nulls():
            clock = clock.dt.offset_by("15m")
            found = found.fill_null(self._instants(clock))
        return found

    def start_at(self, time: int) -> int:
        return int(self.starts(self._floors([time])).item())

    def shown(self, stored: pl.Series) -> pl.Series:
        """Return times in their own dtype. A start below an integer dtype becomes its minimum."""
        if self.dtype.is_signed_integer() and self.dtype not in (pl.Int64, pl.Int128):
            stored = stored.clip(lower_bound=pl.select(self.dtype.min()).item())  # type: ignore[attr-defined]
        return stored.cast(self.dtype)

    def can_cut(self, time: int) -> bool:
        """Return whether a time's period has a start that can be computed and stored."""
        if isinstance(self.every, int):
            return time // self.every * self.every >= -LARGEST_TIME and time <= LARGEST_TIME
        unit = getattr(self.dtype, "time_unit", None)
        per_day = 86_400 * PER_SECOND[unit] if unit else 1
        # Nanoseconds wrap around silently, also when a zone's offset is added.
        most = min(_MOST_DAYS * per_day, LARGEST_TIME - per_day * (self.zone is not None))
        return abs(time) <= most and self._floors([time]).item() <= time + per_day

    def count(self, first: int, last: int) -> int:
        """Return about how many periods there are from one start to another."""
        if isinstance(self.every, int):
            return (last - first) // self.every + 1
        step = pl.Series([0]).cast(self._naive_dtype).dt.offset_by(self.every).to_physical().item()
        return (last - first) // max(int(step), 1) + 1

    def between(self, first: int, last: int) -> pl.Series:
        """Return the starts from one start to another, unordered."""
        if isinstance(self.every, int):
            return pl.Series(list(range(first, last + 1, self.every)))
        ends = self.shown(pl.Series([first, last]))
        if self.follows_wall_clock:
            ends = ends.dt.replace_time_zone(None).dt.truncate(self.every)
        elif self.zone:
            ends = ends.dt.convert_time_zone("UTC")
        span = pl.date_range if self.dtype == pl.Date else pl.datetime_range
        steps = pl.select(span(pl.lit(ends).first(), pl.lit(ends).last(), self.every)).to_series()
        floors = steps.cast(ends.dtype).to_physical().cast(pl.Int64)
        starts = self.starts(floors if self.follows_wall_clock else self._floors(floors.to_list()))
        return starts.filter(starts.is_between(first, last))

    @property
    def _naive_dtype(self) -> pl.DataType:
        dtype = self.dtype
        return pl.Datetime(dtype.time_unit) if isinstance(dtype, pl.Datetime) else dtype

    def _floors(self, times: list[int]) -> pl.Series:
        stored = pl.Series(times, dtype=pl.Int64)
        typed = stored if isinstance(self.every, int) else self.shown(stored)
        return pl.select(self.floor(pl.lit(typed))).to_series()

    def _instants(self, clock: pl.Series) -> pl.Series:
        zoned = clock.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        return zoned.to_physical()


def _stored(time: pl.Expr) -> pl.Expr:
    return time.to_physical().cast(pl.Int64)
