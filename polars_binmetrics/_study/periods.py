"""Cutting a time column into periods. Inside a study, a time is its stored integer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from numbers import Integral
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InputNote, InvalidInput, InvalidOption, WrongType
from polars_binmetrics._rows.columns import Column, single_column
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.slicings import Key

TIME = "time"
"""The time column's private name."""
MAX_PERIODS = 100_000

Every = str | timedelta | int
Moment = date | datetime | str | int

_PER_SECOND = {"ms": 10**3, "us": 10**6, "ns": 10**9}
_LARGEST = 2**63 - 1
_DURATION = re.compile(r"(\d+(ns|us|ms|s|mo|m|h|d|w|q|y))+")
_WHOLE_DAYS = re.compile(r"(\d+(mo|d|w|q|y))+")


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


def optional_time(time: str | pl.Expr | None, every: Every | None) -> dict[str, pl.Expr]:
    """As `Columns.carried` takes it."""
    if (time is None) != (every is None):
        raise InvalidInput(
            "time and every go together", "pass both, such as time='date', every='1w'"
        )
    return {} if time is None else {TIME: single_column("time", time)}


class _Seen(NamedTuple):
    periods: pl.Series
    undated: int


@dataclass(frozen=True, eq=False)
class Periods:
    engine: Engine
    every: str | int

    @classmethod
    def of(cls, engine: Engine, every: Every) -> Periods:
        column = engine.inputs.column(TIME)
        if column.dtype.is_integer():
            if not isinstance(every, Integral):
                raise UnsuitedEvery.of(column, "a whole number", every)
            return cls(engine, _options.whole_number("every", every, 1))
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
        return self.engine.inputs.column(TIME).name

    @property
    def dtype(self) -> pl.DataType:
        return self.engine.inputs.dtypes[TIME]

    @property
    def time(self) -> pl.Expr:
        return _stored(pl.col(TIME))

    @property
    def start(self) -> pl.Expr:
        """Of each row's period; null for a row without a time."""
        return self._start_of(pl.col(TIME))

    @cached_property
    def key(self) -> Key:
        return self.key_of("period", self.start)

    def key_of(self, role: str, value: pl.Expr) -> Key:
        return Key(self.name, pl.col(TIME), role, bins=value)

    @cached_property
    def observed(self) -> pl.Series:
        """The starts of the periods that hold rows, ascending."""
        start = self.start

        def read(batch: pl.DataFrame) -> _Seen:
            starts = batch.select(start.unique().drop_nulls()).to_series()
            return merge([_Seen(starts, batch[TIME].null_count())])

        def merge(parts: Sequence[_Seen]) -> _Seen:
            periods = pl.concat(part.periods for part in parts).unique().head(MAX_PERIODS + 1)
            return _Seen(periods, sum(part.undated for part in parts))

        self._refuse_bad_duration()
        with naming_read_failures():
            periods, undated = self.engine.gather(read, merge, [TIME])
        if periods.is_empty():
            raise InvalidInput(f"time {self.name!r} is null in every row")
        self._refuse_too_many(len(periods))
        if undated:
            UndatedRows(
                f"{undated:,} rows have a null time {self.name!r} and are left out",
                "filter them out or fill their times",
            ).warn()
        return periods.sort()

    def with_empty_ones(self) -> pl.Series:
        """The starts of all periods from the first to the last."""
        first, last = self.observed[0], self.observed[-1]
        if isinstance(self.every, int):
            self._refuse_too_many((last - first) // self.every + 1)
            return pl.Series(np.arange(first, last + 1, self.every))
        zone = getattr(self.dtype, "time_zone", None)
        ends = self.shown(pl.Series([first, last]))
        # Periods follow the wall clock, on which days are all of one length.
        ends = ends.dt.replace_time_zone(None) if zone else ends
        step = _stored_series(ends.dt.offset_by(self.every))[0] - _stored_series(ends)[0]
        self._refuse_too_many((last - first) // max(step, 1))
        between = pl.date_range if self.dtype == pl.Date else pl.datetime_range
        steps = between(pl.lit(ends).first(), pl.lit(ends).last(), self.every).cast(ends.dtype)
        if zone:
            steps = steps.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        starts = pl.select(self._start_of(steps)).to_series()
        starts = pl.concat([self.observed, starts.filter(starts.is_between(first, last))])
        return starts.unique().sort()

    def shown(self, stored: pl.Series) -> pl.Series:
        return stored.cast(self.dtype).alias("period")

    def start_at(self, stored: int) -> int:
        moment = pl.Series([stored]) if self.dtype.is_integer() else self.shown(pl.Series([stored]))
        return int(pl.select(self._start_of(pl.lit(moment))).item())

    def stored(self, moment: object) -> int:
        """The first stored time at or after a bound. One without a zone is in the column's."""
        mismatch = f"reference bound {moment!r} does not suit time {self.name!r} ({self.dtype})"
        if self.dtype.is_integer():
            if isinstance(moment, bool) or not isinstance(moment, Integral):
                raise WrongType(mismatch, "pass whole numbers")
            return int(moment)
        if isinstance(moment, str):
            with suppress(ValueError):
                moment = datetime.fromisoformat(moment)
        if not isinstance(moment, date):
            raise WrongType(mismatch, "pass dates, datetimes or text such as '2025-01-31'")
        exact = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        zone = getattr(self.dtype, "time_zone", None)
        if exact.tzinfo is not None and zone is None:
            raise WrongType(mismatch, "the column has no time zone, so give the bound none")
        if self.dtype == pl.Date:
            return (exact.date() - date(1970, 1, 1)).days + (exact.time() != time())
        if exact.tzinfo is None:
            exact = exact.replace(tzinfo=ZoneInfo(zone) if zone else UTC)
        micros = (exact - datetime(1970, 1, 1, tzinfo=UTC)) // timedelta(microseconds=1)
        per_second = _PER_SECOND[getattr(self.dtype, "time_unit", "us")]
        return min(max(-(-micros * per_second // 10**6), -_LARGEST), _LARGEST)

    def _start_of(self, moment: pl.Expr) -> pl.Expr:
        if isinstance(self.every, int):
            return _stored(moment) // self.every * self.every
        return _stored(moment.dt.truncate(self.every))

    def _refuse_bad_duration(self) -> None:
        try:
            self.start_at(0)
        except pl.exceptions.PolarsError as error:
            reason = str(error).splitlines()[0]
            raise InvalidOption.of("every", f"{self.every!r} gives no periods: {reason}") from None

    def _refuse_too_many(self, count: int) -> None:
        if count > MAX_PERIODS:
            raise InvalidOption.of(
                "every",
                f"{self.every!r} cuts time {self.name!r} into over {MAX_PERIODS:,} periods",
                "choose longer periods, or filter out stray times",
            )


def is_duration(text: str) -> bool:
    return bool(_DURATION.fullmatch(text) and re.search("[1-9]", text))


def is_whole_days(duration: str) -> bool:
    return bool(_WHOLE_DAYS.fullmatch(duration))


def _stored(moment: pl.Expr) -> pl.Expr:
    return moment.to_physical().cast(pl.Int64)


def _stored_series(moments: pl.Series) -> pl.Series:
    return moments.to_physical().cast(pl.Int64)
