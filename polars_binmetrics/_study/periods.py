"""Cut a time column into periods. Inside a study, a time is its stored integer."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from numbers import Integral
from typing import NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._binning.calendar import (
    LARGEST_TIME,
    PER_SECOND,
    Calendar,
    is_duration,
    is_whole_days,
)
from polars_binmetrics._errors import InputNote, InvalidInput, InvalidOption, WrongType
from polars_binmetrics._rows.columns import Column, single_column
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.inputs import IN_REFERENCE
from polars_binmetrics._study.slicings import Key

TIME = "time"
"""This is the time column's private name."""
MAX_PERIODS = 100_000

Every = str | timedelta | int
Moment = date | datetime | str | int


class UndatedRows(InputNote):
    pass


class UnsuitedEvery(WrongType, InvalidInput):
    """The periods' length does not go with the time's dtype."""

    column: str
    dtype: pl.DataType
    complaint: str

    @classmethod
    def of(cls, time: Column, needed: str, every: object) -> UnsuitedEvery:
        complaint = f"must be {needed}, got {every!r}"
        cause = f"time {time.name!r} has dtype {time.dtype}, so every {complaint}"
        return cls(cause, column=time.name, dtype=time.dtype, complaint=complaint)


class NotATime(WrongType):
    pass


class TooManyPeriods(InvalidOption):
    pass


def optional_time(time: str | pl.Expr | None, every: Every | None) -> dict[str, pl.Expr]:
    """Return the time column, if there is one, in the form of `Columns.carried`."""
    if (time is None) != (every is None):
        raise InvalidInput(
            "time and every go together", "pass both, such as time='date', every='1w'"
        )
    return {} if time is None else {TIME: single_column("time", time)}


def checked_horizon(horizon: object) -> int | None:
    return None if horizon is None else _options.whole_number("horizon", horizon, 1, MAX_PERIODS)


def warn_past_horizon(horizon: int | None, n_periods: int) -> None:
    if horizon is not None and n_periods > horizon:
        InputNote(
            f"the table has {n_periods:,} periods, which is past the horizon of {horizon:,}, so "
            "false alarms over all runs are no longer bounded",
            "raise horizon, or drop the oldest periods and start anew",
        ).warn()


class _TimeSummary(NamedTuple):
    floors: pl.Series
    """The times, truncated to their periods, are distinct and ascending."""
    ends: pl.Series
    """These are the earliest time and the latest, in their dtype."""
    undated: int


@dataclass(frozen=True, eq=False)
class Periods:
    """Periods cut one column of an engine's rows into intervals of length `every`."""

    engine: Engine
    every: str | int
    column: str = TIME
    """This is the private name of the column that is cut."""

    @classmethod
    def of(cls, engine: Engine, every: Every) -> Periods:
        column = engine.inputs.column(TIME)
        if column.dtype.is_integer():
            if not isinstance(every, Integral):
                raise UnsuitedEvery.of(column, "a whole number", every)
            return cls(engine, min(_options.whole_number("every", every, 1), LARGEST_TIME))
        if column.dtype not in (pl.Date, pl.Datetime):
            raise NotATime(
                f"time {column.name!r} has dtype {column.dtype}",
                "pass a Date, Datetime or integer column; text can be parsed with "
                f"time=pl.col({column.name!r}).str.to_datetime()",
            )
        if isinstance(every, timedelta):
            is_days = not every % timedelta(days=1)
            every = f"{every.days}d" if is_days else f"{every // timedelta(microseconds=1)}us"
        if not isinstance(every, str):
            raise UnsuitedEvery.of(column, "a duration such as '1w'", every)
        if not is_duration(every):
            raise InvalidOption.of("every", f"must be a duration such as '1w', got {every!r}")
        if column.dtype == pl.Date and not is_whole_days(every):
            raise UnsuitedEvery.of(column, "in days or longer", every)
        return cls(engine, every)

    @property
    def name(self) -> str:
        return self.engine.inputs.column(self.column).name

    @property
    def dtype(self) -> pl.DataType:
        return self.engine.inputs.dtypes[self.column]

    @property
    def time(self) -> pl.Expr:
        return pl.col(self.column).to_physical().cast(pl.Int64)

    @cached_property
    def start(self) -> pl.Expr:
        """Return the start of each row's period, or null for a row without a time."""
        floors, floor = self._summary.floors, self._calendar.floor(pl.col(self.column))
        if not self._calendar.follows_wall_clock:
            return floor
        return floor.replace_strict(floors, self._calendar.starts(floors), default=None)

    @cached_property
    def key(self) -> Key:
        """Return the key that slices by period. It refuses and warns as `observed` does."""
        _ = self.observed
        return self.key_of("period", self.start)

    def key_of(self, role: str, value: pl.Expr) -> Key:
        return Key(self.name, pl.col(self.column), role, bins=value)

    @cached_property
    def starts(self) -> pl.Series:
        """Return the starts of the periods that hold rows, in ascending order."""
        return self._calendar.starts(self._summary.floors).unique().sort()

    @cached_property
    def observed(self) -> pl.Series:
        """Return `starts`, but refuse a column without times and warn of rows that lack one."""
        if self.starts.is_empty():
            raise InvalidInput(f"time {self.name!r} is null in every row")
        if undated := self._summary.undated:
            UndatedRows(
                f"{undated:,} rows have a null time {self.name!r} and are left out of the "
                "tests over time",
                "filter them out or fill their times",
            ).warn()
        return self.starts

    @property
    def extent(self) -> str:
        """Return the range of times as a clause for messages, where it shows up a stray time."""
        return _extent(self._summary.ends)

    @property
    def longest_gap(self) -> str:
        """Return a clause that names the two periods with rows that are furthest apart."""
        starts = self.starts
        after = int(starts.cast(pl.Int128).diff().arg_max() or 0)
        before, following = self.as_text(starts[after - 1 : after + 1])
        return f"there are none between the periods of {before} and {following}"

    def with_empty_ones(self) -> pl.Series:
        """Return the starts of all periods from the first to the last."""
        observed = self.observed
        if self._calendar.count(observed[0], observed[-1]) > MAX_PERIODS:
            raise self._too_many(f"over {MAX_PERIODS:,} periods")
        starts = pl.concat([observed, self._calendar.between(observed[0], observed[-1])]).unique()
        return starts.sort()

    def shown(self, stored: pl.Series) -> pl.Series:
        return self._calendar.shown(stored).alias("period")

    def as_text(self, stored: pl.Series) -> pl.Series:
        return _as_text(self.shown(stored))

    def start_at(self, stored: int) -> int:
        """Return the start of a time's period, or the time itself if it is too far out to cut."""
        return self._calendar.start_at(stored) if self._calendar.can_cut(stored) else stored

    def stored(self, moment: object) -> int:
        """Return the first stored time at or after a bound, by default in the column's zone."""
        mismatch = f"reference bound {moment!r} does not suit time {self.name!r} ({self.dtype})"
        if self.dtype.is_integer():
            if isinstance(moment, bool) or not isinstance(moment, Integral):
                raise WrongType(mismatch, "pass whole numbers")
            return _clipped(int(moment))
        if isinstance(moment, str) or (isinstance(moment, Integral) and len(str(moment)) == 8):
            with suppress(ValueError):
                moment = datetime.fromisoformat(str(moment))
        if not isinstance(moment, date):
            raise WrongType(mismatch, "pass dates, datetimes or text such as '2025-01-31'")
        exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        zone, shift = getattr(self.dtype, "time_zone", None), timedelta()
        if exact.tzinfo is not None and zone is None:
            if (offset := self.engine.inputs.utc_offset) is None:
                raise WrongType(mismatch, "the column has no time zone, so give the bound none")
            # The column holds the offset's clock, so the bound is moved by as much.
            shift = offset
        if self.dtype == pl.Date:
            return (exact.date() - date(1970, 1, 1)).days + (exact.time() != time())
        if exact.tzinfo is None:
            exact = exact.replace(tzinfo=ZoneInfo(zone) if zone else UTC)
        micros = (exact - datetime(1970, 1, 1, tzinfo=UTC) + shift) // timedelta(microseconds=1)
        per_second = PER_SECOND[getattr(self.dtype, "time_unit", "us")]
        return _clipped(-(-micros * per_second // 10**6))

    @cached_property
    def _calendar(self) -> Calendar:
        calendar = Calendar(self.dtype, self.every)
        try:
            calendar.start_at(0)
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0]
            raise InvalidOption.of("every", f"{self.every!r} gives no periods: {reason}") from None
        return calendar

    @cached_property
    def _summary(self) -> _TimeSummary:
        calendar, column, name = self._calendar, self.column, self.name
        # The rows of a reference that is a frame of its own have no time, and need none.
        exempt = [IN_REFERENCE] * (IN_REFERENCE in self.engine.inputs.sources)

        def read(batch: pl.DataFrame) -> _TimeSummary:
            ends = _ends(batch[column])
            for stored in ends.to_physical():
                if not calendar.can_cut(stored):
                    raise InvalidInput(
                        f"time {name!r} ({calendar.dtype}) holds a value, stored as {stored}, "
                        "that is too far out to cut into periods",
                        "filter out such rows, or make their times null",
                    )
            floors = batch.lazy().select(calendar.floor(pl.col(column))).drop_nulls().unique()
            undated = batch[column].null_count() - sum(int(batch[flag].sum()) for flag in exempt)
            return merge([_TimeSummary(floors.collect().to_series(), ends, undated)])

        def merge(parts: Sequence[_TimeSummary]) -> _TimeSummary:
            floors, ends, undated = zip(*parts, strict=True)
            distinct = pl.concat(floors).unique().sort().head(MAX_PERIODS + 1)
            return _TimeSummary(distinct, _ends(pl.concat(ends)), sum(undated))

        with naming_read_failures():
            summary = self.engine.gather(read, merge, [column, *exempt])
        if len(summary.floors) > MAX_PERIODS:
            raise self._too_many(f"over {MAX_PERIODS:,} periods", summary.ends)
        return summary

    def _too_many(self, periods: str, ends: pl.Series | None = None) -> InvalidOption:
        extent = _extent(self._summary.ends if ends is None else ends)
        return TooManyPeriods.of(
            "every",
            f"{self.every!r} cuts time {self.name!r} into {periods}: {extent}",
            "choose longer periods, or filter out stray times",
        )


def _ends(times: pl.Series) -> pl.Series:
    if times.null_count() == len(times):
        return times.clear()
    return times.gather(pl.Series([times.arg_min(), times.arg_max()]))


def _extent(ends: pl.Series) -> str:
    first, last = _as_text(ends)
    return f"its times run from {first} to {last}"


def _as_text(times: pl.Series) -> pl.Series:
    return times.cast(pl.String).str.replace(r"\.0+\b", "")


def _clipped(time: int) -> int:
    return min(max(time, -LARGEST_TIME), LARGEST_TIME)
