"""Cost follows the combinations that hold rows, or the call is refused with its cause."""

import tracemalloc
from datetime import date, datetime

import polars as pl
import pytest

import polars_binmetrics as binm
from tests.questions.samples import WEEKLY, weeks

SPARSE = weeks(rows=3000, count=2000).with_columns(
    id=pl.row_index(), shop=pl.row_index() // 2, q=pl.col("p").sqrt()
)


@pytest.mark.filterwarnings("ignore:binm")
@pytest.mark.parametrize(
    "audit",
    [
        lambda by: binm.change_points(SPARSE, "p", "y", slices=by, **WEEKLY),
        lambda by: binm.leaderboard(SPARSE, ["p", "q"], "y", fold="week", slices=by),
    ],
    ids=["change_points", "leaderboard"],
)
def test_no_array_has_a_cell_for_every_slice_and_period(audit):
    audit([])  # The first call imports SciPy.
    tracemalloc.start()
    try:
        audit(["shop"])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * SPARSE["shop"].n_unique() * SPARSE["week"].n_unique() / 2


@pytest.mark.filterwarnings("ignore:binm")
def test_a_result_of_empty_rows_is_refused():
    with pytest.raises(ValueError, match=r"periods of 'week' .* of 'shop', .* limit of 500,000"):
        binm.monitor(SPARSE, "p", slices=["shop"], reference=(0, 500), **WEEKLY)


@pytest.mark.parametrize("every", ["1d", "1mo"])
def test_a_stray_date_is_named(every):
    frame = pl.DataFrame({"day": [date(2025, 1, 1), date(9999, 12, 31)] * 6, "p": 0.5})
    options = {"time": "day", "every": every, "reference": (date.min, "2025-02-01")}
    with pytest.raises(ValueError, match=r"'day'.* from 2025-01-01 to 9999-12-31"):
        binm.monitor(frame.with_row_index(), "p", slices=["index"], **options)


@pytest.mark.parametrize(
    ("times", "every", "periods", "gap"),
    [
        ([date(1970, 1, 1), date(2025, 1, 1), date(2025, 1, 2)], "1d", 20_091, "1970-01-01 and"),
        ([datetime(2025, 1, 1), datetime(2025, 9, 1)], "1h", 5_833, "2025-01-01 00:00:00 and"),
        ([20240101, 20241201, 20250101], 1, 10_001, "20241201 and 20250101"),
    ],
)
def test_a_small_result_of_empty_periods_is_given_with_a_note(times, every, periods, gap):
    frame = pl.DataFrame({"t": times, "p": 0.5})
    with pytest.warns(UserWarning, match=f"only {len(times)} of {periods:,} periods .* {gap}"):
        found = binm.monitor(frame, "p", time="t", every=every, reference=times[:2])
    assert (found.height, found["n"].sum()) == (periods, len(times))


def test_many_models_with_few_shared_cases_are_refused():
    frame = SPARSE.with_columns(id=pl.col("id") * (pl.col("id") % 2))
    with pytest.raises(ValueError, match=r"row_id 'id' pairs only 1 of .* limit of 1,000,000"):
        binm.leaderboard(frame, "p", "y", model="shop", row_id="id")
