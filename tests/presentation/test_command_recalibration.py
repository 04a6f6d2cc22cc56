"""`binm recalibrate` and `binm apply`."""

from datetime import date
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm

FIT = "--score p --label y --all-features --output fix.json"


@pytest.fixture(scope="module")
def rows():
    loans = binm.demo_data(6000).drop_nulls()
    code = (
        pl.col("region")
        .cast(pl.String)
        .replace_strict({"north": "007", "south": "7"}, default="=1+1")
    )
    is_off = (pl.col("date") >= date(2025, 9, 1)).cast(pl.Int8) + (code == "007")
    return loans.select("y", "date", code=code, p=pl.col("linear") / (1 + 2 * is_off))


@pytest.fixture(scope="module")
def fix(rows):
    return binm.recalibrate(rows, "p", "y", features=["date", "code"])


@pytest.mark.parametrize("name", ["rows.parquet", "rows.csv"])
def test_the_commands_give_what_the_library_does(run, rows, fix, name):
    rows.write_parquet("rows.parquet"), rows.write_csv("rows.csv")
    done = run(f"recalibrate {name} {FIT}")
    assert done.exit_code == 0, done.output
    assert "code=007" in done.stdout and "log_loss" in done.stdout
    assert_frame_equal(binm.Recalibration.load("fix.json").terms, fix.terms)
    assert run(f"apply fix.json {name} --output out.parquet").exit_code == 0
    given = rows if name.endswith("parquet") else pl.read_csv(name, infer_schema=False)
    assert_frame_equal(pl.read_parquet("out.parquet"), given.hstack(rows.select(fix.expr())))


def test_the_cells_of_a_text_file_are_copied_as_they_are(run, fix):
    fix.save("fix.json")
    lines = [
        "p,date,code,phone,version,n",
        "30%,2025-02-08,7,+4412,1.10,NA",
        "0.30,2025-02-08,7, a ,1.1,-3",
    ]
    Path("new.csv").write_text("\n".join(lines))
    assert run("apply fix.json new.csv --output out.csv").exit_code == 0
    copied, scores = zip(
        *(line.rsplit(",", 1) for line in Path("out.csv").read_text().splitlines()), strict=True
    )
    assert list(copied) == lines and scores[1] == scores[2] != ""


def test_serial_days_are_no_dates(run, fix):
    fix.save("fix.json")
    Path("new.csv").write_text("p,date,code\n0.3,44639,7")
    done = run("apply fix.json new.csv --output out.csv")
    assert done.exit_code == 2 and "'date'" in done.stderr and "plan" not in done.stderr


def test_codes_that_look_like_numbers_stay_codes_and_formulas_stay_text(run, rows, fix):
    fix.save("fix.json")
    for code, written in (("7", "7"), ("=1+1", "'=1+1")):
        (own := rows.filter(code=code).rename({"p": "q"})).write_csv("new.csv")
        assert run("apply fix.json new.csv --score q --output out.csv").exit_code == 0
        found = pl.read_csv("out.csv", schema_overrides={"code": pl.String})
        assert_frame_equal(found[["q_recalibrated"]], own.select(fix.expr("q")))
        assert set(found["code"]) == {written}


def test_scores_on_another_scale_are_counted(run, rows, fix):
    fix.save("fix.json")
    rows.head(5).with_columns(p=pl.Series([0.5, 50, None, float("nan"), 0.1])).write_parquet(
        "new.parquet"
    )
    assert (
        "2 scores of 'p' are NaN or on" in run("apply fix.json new.parquet --output out.csv").stderr
    )


@pytest.mark.parametrize(
    ("change", "output", "words"),
    [
        (lambda rows: rows.drop("code"), "out.parquet", "code"),
        (lambda rows: rows.with_columns(code=1.5), "out.parquet", "'code' has dtype Float64"),
        (lambda rows: rows.with_columns(p_recalibrated=0), "out.parquet", "already"),
        (
            lambda rows: rows.with_columns(both=pl.struct("y")),
            "out.csv",
            "cannot hold the dtype of 'both'",
        ),
        (lambda rows: rows, "new.parquet", "is an input file"),
        (lambda rows: rows, "out.txt", "must end in"),
    ],
)
def test_bad_input_leaves_the_old_output_alone(run, rows, fix, change, output, words):
    fix.save("fix.json")
    Path(output).write_text("old")
    change(rows).write_parquet("new.parquet")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = run(f"apply fix.json new.parquet --output {output}")
    assert (done.exit_code, words in done.stderr) == (2, True), done.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_fault_of_calibration_points_to_the_command(run, rows):
    rows.write_parquet("rows.parquet")
    done = run("audit rows.parquet --score p --label y --html page.html")
    assert "`binm recalibrate` can correct this" in done.stdout
    assert "binm.recalibrate</code> can correct" in Path("page.html").read_text()
