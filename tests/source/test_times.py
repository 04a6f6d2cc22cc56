"""Times that can be read in only one way are read, and the others need their format."""

import warnings
from datetime import UTC, date, datetime, timedelta, timezone

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import polars_binmetrics as binm
from polars_binmetrics._cli.errors import worded
from polars_binmetrics._errors import InputNote, InvalidInput
from polars_binmetrics._source import Files, Reading, Uses, calendar_time, open_shared, open_source

MOMENTS = [datetime(2025, 2, 1, 0, 30), datetime(2025, 1, 31, 14, 5), None]
DAYS = [date(2025, 2, 1), date(2025, 1, 31), None]


def times(path, role="dates", time_format=None):
    source = Files([path], ["t"], Reading(from_command=True, time_format=time_format))
    return as_cut(source, source.read(Uses(**{role: ["t"]})))


def as_cut(source, rows):
    return rows.select(calendar_time(source, rows, pl.col("t"))[0]).collect()["t"]


def read(cells, role="dates", time_format=None):
    """From parquet, whose text the command reads as it does a CSV file's."""
    pl.DataFrame({"t": cells}).write_parquet("in.parquet")
    return times("in.parquet", role, time_format)


def saved(cells, path="in.csv"):
    pl.DataFrame({"t": cells}).write_csv(path)
    return path


def written(form):
    return pl.Series(MOMENTS).dt.to_string(form)


@pytest.mark.parametrize(
    "form",
    [
        *("%F", "%Y/%-m/%-d", "%Y%m%d", "%Y%m%d.0"),
        *("%d/%m/%Y", "%-m/%-d/%Y", "%-m/%-d/%y", "%d.%m.%Y"),
        *("%d-%m-%Y", "%d-%b-%Y", "%d-%b-%y", "%d%b%Y"),
        *("%-d %B %Y", "%b %-d, %Y", "%m/%d/%Y 0:00"),
        *("%A, %B %-d, %Y", "%Y-%b-%d"),
    ],
)
def test_dates(form):
    assert read(written(form)).to_list() == DAYS


@pytest.mark.parametrize(
    "form",
    [
        *("%FT%T%.3f", "%F %R", "%F %H%M", "%Y%m%d%H%M%S"),
        *("%Y%m%dT%H%M%S", "%d/%m/%Y %R", "%-m/%-d/%Y %-I:%M:%S %p", "%-m/%-d/%y %-H:%M"),
        *("%d.%m.%Y, %T", "%b %-d, %Y, %-I:%M %p", "%d%b%Y:%T", "%a, %d %b %Y %T"),
    ],
)
def test_times_without_a_zone(form):
    assert read(written(form)).to_list() == MOMENTS


@pytest.mark.parametrize(
    ("suffix", "zone"),
    [
        *((utc, "UTC") for utc in ("Z", " UTC", ".000 Z", " +0000", ".000 +00:00", " +0000 UTC")),
        ("+09:00", "Etc/GMT-9"),
        (".000 -0800", "Etc/GMT+8"),
        ("-05", "Etc/GMT+5"),
        (" GMT+0100", "Etc/GMT-1"),
        ("+05:30", None),
        (" -0330", None),
    ],
)
def test_one_offset_keeps_its_own_clock(suffix, zone):
    found = read(written(f"%F %T{suffix}"))
    assert found.dtype.time_zone == zone
    assert found.dt.replace_time_zone(None).to_list() == MOMENTS


def test_several_offsets_are_taken_in_utc():
    with pytest.warns(InputNote, match="several offsets"):
        found = read(["2025-01-31 16:00:00 -0800", "2025-07-31 16:00:00 -0700"])
    assert found.dt.to_string("%F %R %Z").to_list() == [
        "2025-02-01 00:00 UTC",
        "2025-07-31 23:00 UTC",
    ]


@pytest.mark.parametrize("minutes", [540, 330, -210])
def test_typed_times_keep_their_offsets_clock_too(minutes):
    zone = timezone(timedelta(minutes=minutes))
    frame = pd.DataFrame({"t": pd.to_datetime(MOMENTS).as_unit("us").tz_localize(zone)})
    frame.to_parquet("in.parquet")
    uses = Uses(times=["t"])
    for source in map(open_source, (frame, pa.table(frame), "in.parquet")):
        assert as_cut(source, source.read(uses)).dt.replace_time_zone(None).to_list() == MOMENTS
    shared = open_shared("in.parquet")
    rows = shared.parts(uses, 9)[0].scan()
    assert as_cut(shared, rows).dt.replace_time_zone(None).to_list() == MOMENTS


def test_eight_digits_are_a_date_only_beside_a_duration():
    assert read([20250201, 20250131, None]).to_list() == DAYS
    source = open_source(saved(["20250201", "20250131"]))
    assert source.read(Uses(times=["t"])).collect()["t"].to_list() == [20250201, 20250131]
    assert read(["1701011200000"]).to_list() == [1701011200000]


def test_dates_that_read_alike_in_either_order():
    assert read(["01/01/2024", "01/01/2025"]).to_list() == [date(2024, 1, 1), date(2025, 1, 1)]


def test_epoch_milliseconds_are_not_taken_for_seconds():
    with pytest.raises(InvalidInput, match="'1738333800000' is not a time in the format '%s'"):
        read([1738333800000], time_format="%s")


def test_the_last_row_of_the_last_file_can_settle_the_order():
    pl.DataFrame({"t": ["01/02/2025"] * 2000}).write_csv("0.csv")
    pl.DataFrame({"t": ["01/02/2025", "01/13/2025"]}).write_csv("1.csv")
    assert times("*.csv").unique().sort().to_list() == [date(2025, 1, 2), date(2025, 1, 13)]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([None, "01/02/2025"], "row 2: '01/02/2025' may be a day-first .* or a month-first"),
        (["31/01/25"], "may be a day-first .* or a year-first"),
        (["01/02/2025", "13/01/2025", "01/13/2025"], "row 3: '01/13/2025' is not a day-first"),
        (["2025-01-02 00:00:00", "13/02/2025"], "row 2: '13/02/2025' is not an ISO date"),
        (["20250131", "20250231"], "row 2: '20250231' is not a date like 20250131"),
        (["2025-01-31 14:30:00 PST"], "nor in another known format"),
        (["2025-01"], "nor in another known format"),
    ],
)
def test_doubtful_times_are_refused_with_their_row(cells, cause):
    with pytest.raises(InvalidInput, match=f"{cause}.*--time-format"):
        read(cells)


@pytest.mark.parametrize(
    ("cell", "time_format", "expected"),
    [
        ("01/02/2025", "%d/%m/%Y", "2025-02-01"),
        ("01/02/2025", "%m/%d/%Y", "2025-01-02"),
        ("01/02/2025 09:00Z", "%d/%m/%Y %R%z", "2025-02-01 09:00:00.000000+00:00"),
        (202501, "%Y%m", "2025-01-01"),
        (1738333800, "%s", "2025-01-31 14:30:00.000000"),
        ("Fri Jan 31 00:30:00 +0900 2025", "%a %b %d %T %z %Y", "2025-01-31 00:30:00.000000+09:00"),
    ],
)
def test_a_given_format(cell, time_format, expected):
    assert read([cell], "times", time_format).cast(pl.String).item() == expected


@pytest.mark.parametrize("cell", ["01/31/2025", "31/01/25", "2025-01-31"])
def test_a_given_format_is_the_only_one(cell):
    with pytest.raises(InvalidInput, match="is not a time in the format '%d/%m/%Y'") as caught:
        read([cell], time_format="%d/%m/%Y")
    assert "--time-format" not in f"{caught.value} {worded(caught.value)}"


def workbook(*cells):
    with xlsxwriter.Workbook("in.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet().write_column(0, 0, ["t", *cells])
    return "in.xlsx"


def test_a_given_format_leaves_typed_dates_alone():
    assert times(workbook(*DAYS[:2], "NA"), time_format="%d/%m/%Y").to_list() == DAYS
    saved(["01/02/2025"], "in.csv")
    pl.DataFrame({"t": DAYS[1:2]}).write_parquet("in.parquet")
    assert times("in.*", time_format="%d/%m/%Y").to_list() == [*DAYS[:2], *DAYS]


def test_a_sheet_in_which_excel_converted_only_some_dates_is_refused():
    with pytest.raises(InvalidInput, match="is not a time in the format"):
        times(workbook(date(2025, 1, 2), "13/02/2025"), time_format="%d/%m/%Y")


def test_serial_days_outside_date_cells_are_refused_by_name():
    with pytest.raises(InvalidInput, match="serial day; give those cells a date format"):
        read(["45688.0625"])


@pytest.mark.parametrize("from_1904", [False, True])
def test_serial_days_in_date_cells(from_1904):
    with xlsxwriter.Workbook("in.xlsx", {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "t")
        for row, shown in enumerate([14, "dd/mm/yyyy", "mmm-yy", "[$-409]mmmm d, yyyy"], 1):
            sheet.write(row, 0, 45688 - 1462 * from_1904, book.add_format({"num_format": shown}))
    assert times("in.xlsx").to_list() == [date(2025, 1, 31)] * 4


@pytest.mark.parametrize("audit", [binm.monitor, binm.change_points, binm.diagnose])
def test_the_library_reads_eight_digits_beside_a_duration(audit):
    rows = binm.demo_data(600).select("boosted", "y", "date")
    rows.write_csv("in.csv", date_format="%Y%m%d")
    options = {"time": "date", "every": "1q"}
    if audit is binm.monitor:
        options["reference"] = ("2025-01-01", "2025-07-01")
    assert audit("in.csv", "boosted", "y", **options).equals(audit(rows, "boosted", "y", **options))


def by_day(frame, reference=("2025-01-01", "2025-01-02"), time="t", **options):
    options = {"time": time, "every": "1d", "reference": reference, **options}
    return binm.monitor(frame, "s", metrics=["selection_rate"], threshold=0.5, **options)


@pytest.mark.parametrize("kind", ["polars", "pandas", "parquet", "hive", "client", "csv"])
def test_integer_dates_from_every_source(kind, request):
    rows = pl.DataFrame({"t": [20250131, 20250131, 20250201], "s": 0.5})
    rows.write_parquet("in.parquet")
    rows.write_csv("in.csv")
    for (day,), part in rows.group_by("t"):
        part.drop("t").write_parquet(f"hive/t={day}/0.parquet", mkdir=True)
    frames = {"polars": rows, "pandas": rows.to_pandas(), "hive": "hive", "client": "hive"}
    client = request.getfixturevalue("client") if kind == "client" else None
    late = (pl.col("t") % 100 > 15).alias("late")
    frame = frames.get(kind, f"in.{kind}")
    found = by_day(frame, (20250131, 20250201), slices=[late], client=client)
    assert found["period"].to_list() == [date(2025, 1, 31), date(2025, 2, 1)] * 3
    assert found["n"].to_list() == [2, 1, 0, 1, 2, 0]


def test_an_impossible_integer_date_is_named():
    with pytest.raises(InvalidInput, match=r"row 2: '20250231' is not a date like .*; mend that"):
        by_day(pl.DataFrame({"t": [20250131, 20250231], "s": 0.5}))


@pytest.mark.parametrize(
    ("offset", "kind"),
    [
        *(("+05:30", kind) for kind in ("csv", "pandas", "client", "both")),
        *(("+09:00", "csv"), ("-03:30", "both")),
    ],
)
def test_only_the_periods_follow_an_offset(offset, kind, request):
    cells = [f"2025-01-0{day}T{hour}:00:00{offset}" for day in "12" for hour in ("01", "23")]
    instants = [datetime.fromisoformat(cell).astimezone(UTC) for cell in cells]
    frame = pd.DataFrame({"t": cells, "s": 0.5})
    frame[: 2 if kind == "both" else 4].to_csv("in.csv", index=False)
    frame["t"] = pd.to_datetime(frame["t"]).dt.as_unit("us")
    frame[2 if kind == "both" else 0 :].to_parquet("in.parquet", index=False)
    source = {"csv": "in.csv", "pandas": frame, "client": "in.parquet", "both": "in.*"}[kind]
    client = request.getfixturevalue("client") if kind == "client" else None
    slices = [pl.col("t").dt.hour().alias("hour"), (pl.col("t") > instants[2]).alias("late")]
    reference = (instants[0], instants[0] + timedelta(hours=23))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*several offsets")
        found = by_day(source, reference, slices=slices, client=client)
    assert found.filter(slice="overall").select(
        pl.col("period").dt.to_string("%F %R"), "n", pl.col("verdict") == "reference"
    ).rows() == [("2025-01-01 00:00", 2, True), ("2025-01-02 00:00", 2, False)]
    assert found.filter(slice="late=true")["n"].to_list() == [0, 1]
    assert {name for name in found["slice"] if "hour" in name} == {
        f"hour={instant.hour}" for instant in instants
    }
