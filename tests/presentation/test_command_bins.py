"""`--bin`, and the times that it and `--time` read from text."""

from datetime import UTC, date, datetime
from decimal import Decimal
from math import inf, nan
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import polars_binmetrics as binm

FLAGS = "--score s --label y --metric prevalence --output out.parquet"
# A weight of no stated kind spares the diagnosis.
TABLE = f"{FLAGS} --weight s"


def scored(values) -> pl.DataFrame:
    return pl.DataFrame({"x": values}).with_columns(s=0.5, y=pl.int_range(pl.len()) % 2)


def write_cells(cells: list[str], name: str = "in.csv") -> None:
    rows = (f"{cell};1;{index % 2}\n" for index, cell in enumerate(cells))
    Path(name).write_text("".join(["x;s;y\n", *rows]))


def sizes(done) -> list[tuple[str, int]]:
    assert done.exit_code == 0, done.output
    return pl.read_parquet("out.parquet").select("slice", "n").rows()[1:]


@pytest.mark.parametrize(
    ("values", "rule", "expected"),
    [
        (
            pl.Series([100, 9, 30, 31, None], dtype=pl.Int8),
            "9.5,30,1000",
            {"(-inf, 9.5]": 1, "(9.5, 30]": 1, "(30, 1000]": 2, "null": 1},
        ),
        (
            pl.Series([0.1, 0.2, nan, inf, None], dtype=pl.Float32),
            "0.1",
            {"(-inf, 0.1]": 1, "(0.1, inf]": 2, "NaN": 1, "null": 1},
        ),
        ([-2, -1, 0], "-1.5", {"(-inf, -1.5]": 1, "(-1.5, inf)": 2}),
        ([2**60, 2**60 + 1], str(2**60), {f"(-inf, {2**60}]": 1, f"({2**60}, inf)": 1}),
        ([Decimal("0.30"), Decimal("0.31")], "0.305", {"(-inf, 0.305]": 1, "(0.305, inf)": 1}),
        (range(1, 13), "q3", {"(-inf, 4]": 4, "(4, 8]": 4, "(8, inf)": 4}),
        ([1, 2, *[5] * 8, 8, 9], "q4", {"(-inf, 5)": 2, "5": 8, "(5, inf)": 2}),
        ([7, 7, None], "q4", {"7": 2, "null": 1}),
        (pl.Series([None, None], dtype=pl.Date), "1w", {"null": 2}),
        (
            [date(2025, 2, 1), date(2024, 12, 31), date(2025, 2, 28), None],
            "1mo",
            {"2024-12": 1, "2025-02": 2, "null": 1},
        ),
        ([date(2025, 3, 31), date(2025, 4, 1)], "1q", {"2025-Q1": 1, "2025-Q2": 1}),
        (
            [date(2025, 1, 5), date(2025, 1, 6)],
            "1w",
            {"[2024-12-30, 2025-01-06)": 1, "[2025-01-06, 2025-01-13)": 1},
        ),
        (
            # 01:30 and 05:30 in Paris, on either side of the change to summer time.
            pl.Series(
                [datetime(2025, 3, 30, hour, 30, tzinfo=UTC) for hour in (0, 3)]
            ).dt.convert_time_zone("Europe/Paris"),
            "6h",
            {"[2025-03-30 00:00:00, 2025-03-30 06:00:00)": 2},
        ),
    ],
)
def test_bins_are_ordered_and_named_for_their_rows(run, values, rule, expected):
    scored(values).write_parquet("in.parquet")
    found = sizes(run(f"audit in.parquet {TABLE} --bin x={rule}"))
    assert found == [(f"x={name}", rows) for name, rows in expected.items()]


def test_bins_cross_like_any_slice(run, loans):
    loans.rename({"amount": "a=b"}).write_parquet("in.parquet")
    flags = "--slice a=b --slice region --depth 2 --bin a=b=5000 --output out.parquet"
    run(f"audit in.parquet --score boosted --label y --metric roc_auc {flags}")
    slices = [(pl.col("amount") > 5000).alias("a=b"), "region"]
    expected = binm.evaluate(loans, "boosted", "y", metrics=["roc_auc"], slices=slices, depth=2)
    found = pl.read_parquet("out.parquet")
    assert found.drop("slice", "keys").equals(expected.drop("slice", "keys"))
    assert found["slice"][-1] == "a=b=(5000, inf), region=west"


def test_bins_are_the_same_on_every_engine(run):
    from distributed import LocalCluster

    rng, rows = np.random.default_rng(0), 3000
    days = np.datetime64("2025-01-01") + np.sort(rng.integers(0, 90, rows))
    amounts = np.sort(np.where(rng.random(rows) < 0.3, 1.0, rng.lognormal(size=rows)))
    frame = scored(amounts).with_columns(day=pl.Series(days).cast(pl.String), age=pl.col("x") * 9)
    for index, part in enumerate(frame.iter_slices(1000)):
        part.write_parquet(f"in{index}.parquet")
    command = f"audit in*.parquet {TABLE} --bin x=q4 --bin day=1mo --bin age=9,20"
    expected = sizes(run(command))
    assert {"x=1", "day=2025-03", "age=(9, 20]"} <= dict(expected).keys()
    assert sizes(run(f"{command} --metric roc_auc"))[1::2] == expected
    assert sizes(run(f"{command} --memory-limit 200MB")) == expected
    with LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        assert sizes(run(f"{command} --scheduler {cluster.scheduler_address}")) == expected


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--bin x", "--bin x: write COL=RULE"),
        ("--bin x=monthly", "a rule is quantiles"),
        ("--bin x=q1", "from q2 to q100"),
        ("--bin x=45,30", "ascending"),
        ("--bin x=30,30", "ascending"),
        ("--bin x=0,05 --decimal-comma", "a comma always parts two edges"),
        ("--bin x=1,nan", "ascending numbers"),
        ("--bin x=0d", "a rule is"),
        ("--bin x=1ms", "a rule is"),
        ("--bin x=1mo1d", "gives no periods"),
        ("--bin x=q4 --bin x=q5", "already has another rule"),
        ("--bin y=q2", "--label 'y' cannot also be"),
        ("--time-format %F", "--time-format needs --time or --bin"),
        ("--bin x=1d --time-format dd/mm/yyyy", "it has no code for the year; use strftime's"),
        ("--bin x=1d --time-format %F_%H", "both hour and minute"),
        ("--time x --every 0", "--every 0: write a duration"),
        ("--time x --every 1mo1d", "gives no periods"),
    ],
)
def test_bad_rules_are_refused_before_the_file_is_looked_for(run, flags, cause):
    done = run(f"audit absent.csv {FLAGS} {flags}")
    assert done.exit_code == 2
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        (["0,5", "1,5", "NA"], "x=0.5 --decimal-comma", ["(-inf, 0.5]", "(0.5, inf)", "null"]),
        (["2025-01-31", "2025-02-01"], "x=q2", ["(-inf, 2025-01-31]", "(2025-01-31, inf)"]),
        (["2025-01-31T23:59:59.5", "2025-02-01", "NaT"], "x=1mo", ["2025-01", "2025-02", "null"]),
        (["2025-02-01 00:30:00+01:00", "2025-01-31T19:00-05"], "x=1mo", ["2025-01", "2025-02"]),
        (["2025-01-31 23:30+05:30", "2025-02-01 00:30+05:30"], "x=1mo", ["2025-01", "2025-02"]),
        (["2025-01-31 23:30+09:00", "2025-02-01 00:30+09:00"], "x=1mo", ["2025-01", "2025-02"]),
        (["20250131", "20250201"], "x=1mo", ["2025-01", "2025-02"]),
        (["31/01/2025", "01/02/2025"], "x=q2", ["(-inf, 2025-01-31]", "(2025-01-31, inf)"]),
        (["02/01/2025", "01/02/2025"], "x=1mo --time-format %d/%m/%Y", ["2025-01", "2025-02"]),
        (["2025-02-01_10:00:00.25"], "x=1mo --time-format %F_%T.%f", ["2025-02"]),
        (["2,5%", "7,5 %"], "x=0.05 --decimal-comma", ["(-inf, 0.05]", "(0.05, inf)"]),
        (
            ["1.0", "12.0", ""],
            "x=9 --time x --every 2 --weight-kind sampling",
            ["(-inf, 9]", "(9, inf)", "null"],
        ),
    ],
)
def test_text_is_read_as_the_rule_needs(run, cells, flags, expected):
    write_cells(cells)
    assert sizes(run(f"audit in.csv {TABLE} --bin {flags}")) == [(f"x={e}", 1) for e in expected]


@pytest.mark.parametrize(("name", "writer"), [("in.ndjson", "ndjson"), ("in.xlsx", "excel")])
def test_times_of_other_text_formats(run, name, writer):
    frame = scored([datetime(2025, 1, 31, 23, 59), datetime(2025, 2, 1), None])
    getattr(frame.with_columns(d=pl.col("x").dt.date()), f"write_{writer}")(name)
    assert [label for label, _ in sizes(run(f"audit {name} {TABLE} --bin x=1d --bin d=q2"))] == [
        *("x=2025-01-31", "x=2025-02-01", "x=null"),
        *("d=(-inf, 2025-01-31]", "d=(2025-01-31, inf)", "d=null"),
    ]


@pytest.mark.parametrize(
    ("cells", "flags", "cause"),
    [
        (["01/02/2025"], "--time x --every 1w", "name the format with --time-format"),
        (["2025-02-28", "2025-02-30"], "--bin x=1w", "data row 2: '2025-02-30' is not an ISO"),
        (["2025-01-01 10:00", "2025-01-01 10:00Z"], "--bin x=1d", "mixes times with a zone"),
        (["2025-01-01", "45658"], "--time x --every 1w", "and whole numbers ('45658')"),
        (["202501", "202502"], "--time x --every 1w", "--every must be a whole number"),
        (["45658", "45659"], "--time x --every 1w", "give Excel's serial days a date format"),
        (["1", "2"], "--bin x=1mo", "--bin cannot cut 'x' by this rule: it holds numbers"),
        (["2025-01-01", "2025-01-02"], "--bin x=30", "it holds times"),
        (["2025-01-01", "2025-01-02"], "--bin x=6h", "dates without times"),
        (["30", "thirty"], "--bin x=q4", "data row 2: 'thirty' is not a number"),
    ],
)
def test_cells_that_do_not_suit_are_refused(run, cells, flags, cause):
    write_cells(cells)
    done = run(f"audit in.csv {FLAGS} {flags}")
    assert done.exit_code == 2
    assert cause in done.stderr.splitlines()[-1]


def test_a_time_format_leaves_another_columns_iso_dates_alone(run):
    scored(["02/01/2025", "01/02/2025"]).with_columns(d=date(2024, 3, 4)).write_csv("in.csv")
    found = sizes(run(f"audit in.csv {TABLE} --bin x=1mo --bin d=1mo --time-format %d/%m/%Y"))
    assert found == [("x=2025-01", 1), ("x=2025-02", 1), ("d=2024-03", 2)]


def test_an_unreadable_time_names_its_own_file_and_row(run):
    write_cells(["2025-01-01", "2025-01-02"], "a.csv")
    write_cells(["soon"], "b.csv")
    assert "b.csv: column 'x', data row 1" in run(f"audit a.csv b.csv {FLAGS} --bin x=1d").stderr


def test_the_audits_read_times_from_text_too(loans, tmp_path):
    loans.head(600).write_csv(tmp_path / "in.csv")
    options = {"time": "date", "every": "1w", "reference": ("2025-01-01", "2025-01-06")}
    found, expected = (
        binm.monitor(frame, "boosted", "y", metrics=["roc_auc"], **options)
        for frame in (tmp_path / "in.csv", loans.head(600))
    )
    assert found.equals(expected)
