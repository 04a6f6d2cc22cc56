"""Every row lands in the period that the calendar gives it, whatever the time's dtype."""

from collections import Counter
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import polars_binmetrics as binm
from tests.questions.samples import weeks, with_noise

WEEK = 7 * 86_400 * 10**9


def counts(frame, every, reference):
    return binm.monitor(
        frame, "p", time="t", every=every, reference=reference, metrics="selection_rate"
    )["period", "n"]


def test_epoch_nanoseconds_keep_the_newest_period():
    starts = [week * WEEK for week in range(2870, 2890)]
    found = counts(pl.DataFrame({"t": starts, "p": 0.5}), WEEK, (0, starts[5]))
    assert found.rows() == [(start, 1) for start in starts]


@pytest.mark.parametrize(
    ("zone", "day", "every", "form"),
    [
        ("Atlantic/Azores", (2025, 10, 26), "1d", "%F"),
        ("America/Havana", (2020, 11, 1), "1mo", "%m"),
        ("America/Havana", (2020, 11, 1), "12h", "%F %p"),
        ("America/Asuncion", (2023, 10, 1), "1q", "%m"),
        ("Pacific/Apia", (2011, 12, 30), "1d", "%F"),
    ],
)
def test_a_period_is_one_where_midnight_repeats_or_is_skipped(zone, day, every, form):
    times = [datetime(*day, tzinfo=UTC) + timedelta(minutes=30 * i) for i in range(-99, 99)]
    frame = pl.DataFrame({"t": pl.Series(times).dt.convert_time_zone(zone), "p": 0.5})
    expected = Counter(time.astimezone(ZoneInfo(zone)).strftime(form) for time in times)
    assert counts(frame, every, times[:2])["n"].to_list() == list(expected.values())


def test_times_at_one_offset_are_cut_on_their_own_clock():
    times = pd.date_range("2025-01-01", periods=48, freq="h", tz=timezone(timedelta(hours=9)))
    found = counts(pd.DataFrame({"t": times, "p": 0.5}), "1d", ("2025-01-01", "2025-01-02"))
    assert found.rows() == [(times[0], 24), (times[24], 24)]


def test_a_start_below_the_dtype_is_shown_as_its_minimum():
    frame = pl.DataFrame({"t": np.arange(-128, 128).astype(np.int8), "p": 0.5})
    assert counts(frame, 100, (-128, 0)).rows() == [(-128, 28), (-100, 100), (0, 100), (100, 28)]
    shifted = with_noise(weeks(rows=3000, count=4), pl.col("week") >= 2)
    time = (pl.col("week") * 10 - 128).cast(pl.Int8)
    assert binm.diagnose(shifted, "p", "y", time=time, every=10)["period"].to_list() == [-110]


@pytest.mark.parametrize(
    ("times", "every"),
    [
        (pl.Series([0, -(2**63)]), 10),
        (pl.Series([0, 2**63], dtype=pl.UInt64), 10),
        (pl.Series([0, 2**31 - 1]).cast(pl.Date), "1mo"),
        (pl.Series([0, 1 - 2**63]).cast(pl.Datetime("ns")), "1y"),
    ],
)
def test_a_time_too_far_out_to_cut_is_named(times, every):
    frame = pl.DataFrame({"t": times, "p": 0.5, "y": [0, 1]})
    with pytest.raises(ValueError, match=rf"time 't' .* stored as {times.to_physical()[1]},"):
        binm.change_points(frame, "p", "y", time="t", every=every)
