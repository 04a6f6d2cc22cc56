"""Each layout of files gives the same table, or the same refusal, through every door."""

import gzip
import os
import tempfile
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from pyarrow import parquet

from polars_binmetrics._source import Files, Reading, Uses
from tests.source.samples import (
    ROWS,
    STALE,
    Refused,
    assert_table,
    but_the_scheduler,
    locally,
    with_segments,
    write,
)


def spark_folder():
    write(ROWS[:3], "lake/part-0.snappy.parquet")
    write(ROWS[3:], "lake/part-1.snappy.parquet")
    for leftover in ("_temporary/0/attempt", ".ipynb_checkpoints"):
        write(STALE, f"lake/{leftover}/part-0.snappy.parquet")
    for marker in ("_SUCCESS", "_committed_1", ".part-0.snappy.parquet.crc", "g_$folder$"):
        Path("lake", marker).write_text("marker")


def partitioned(first, second):
    write(ROWS[:2].drop("g"), f"lake/g={first}/part.parquet")
    write(ROWS[2:].drop("g"), f"lake/g={second}/part.parquet")


@pytest.mark.parametrize(
    "paths",
    [
        "lake",
        "lake/**/*.parquet",
        "lake/*",
        "lake/_SUCCESS lake/_temporary lake/part-0.snappy.parquet lake/part-1.snappy.parquet",
        "lake lake/../lake/part-0.snappy.parquet link.parquet hard.parquet lake/part-*",
    ],
)
@but_the_scheduler
def test_each_data_file_of_a_spark_folder_counts_once(door, paths):
    spark_folder()
    os.symlink("lake/part-0.snappy.parquet", "link.parquet")
    os.link("lake/part-1.snappy.parquet", "hard.parquet")
    if "*" not in paths:
        os.symlink(".", "lake/loop")
    assert_table(door(*paths.split())[0])


@pytest.mark.parametrize(
    ("path", "folders", "keys", "labels"),
    [
        ("lake", ["007", "7"], ["007", "7"], ["007", "7"]),
        ("lake/*/*.parquet", ["1.1", "1.10"], ["1.1", "1.10"], ["1.1", "1.10"]),
        ("lake", ["2", "10"], [2, 10], ["2", "10"]),
        ("lake", ["a%2Fb", "__HIVE_DEFAULT_PARTITION__"], ["a/b", None], ["a/b", "null"]),
        ("lake/*", ["2025-01-31", "2025-02-01"], [date(2025, 1, 31), date(2025, 2, 1)], None),
    ],
)
@but_the_scheduler
def test_hive_keys(door, path, folders, keys, labels):
    partitioned(*folders)
    table, _ = door(path)
    assert_table(table, *labels or folders)
    assert table["keys"].struct["g"].to_list() == [None, *keys]


def test_a_relative_path_means_the_callers_folder_whatever_its_name(door, monkeypatch):
    write(STALE, "run1/in.parquet")
    write(ROWS, "run[1]/in.parquet")
    monkeypatch.chdir("run[1]")
    assert_table(door("*.parquet")[0])


def test_delta_table_gives_its_live_rows_and_its_files_are_refused(door):
    for rows in (STALE, ROWS):
        rows.write_delta("table", mode="overwrite", delta_write_options={"partition_by": ["g"]})
    assert_table(door("table")[0])
    for inside in ("table/*/*.parquet", "table/g=a"):
        with pytest.raises(Refused, match=r"is a Delta table.*own folder"):
            door(inside)


@pytest.mark.parametrize(
    ("name", "marker"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/a.commit")]
)
@but_the_scheduler
def test_other_table_formats_are_refused_by_name(door, name, marker):
    write(ROWS, "table/data/part.parquet")
    write(ROWS, f"table/{marker}")
    for path in ("table", "table/data/*.parquet"):
        with pytest.raises(Refused, match=f"table in the {name} format"):
            door(path)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (("", " "), ('""', '" "')),
        (("null", None), ('"null"', "null")),
        ((" ", None), (" ", "null")),
    ],
)
@but_the_scheduler
def test_typed_files_keep_blank_values_apart(door, values, labels):
    write(with_segments(*values), "in.parquet")
    table, _ = door("in.parquet")
    assert_table(table, *labels)
    assert table["keys"].struct["g"].to_list() == [None, *values]


def test_look_alikes_stay_apart_with_a_note(door):
    write(with_segments("Acme Inc.", "acme inc"), "in.parquet")
    table, notes = door("in.parquet")
    assert_table(table, "Acme Inc.", "acme inc")
    assert notes.count("look alike but are separate slices: 'Acme Inc.', 'acme inc'") == 1


def test_files_may_differ_in_unused_columns_and_integer_width(door):
    write(ROWS[:1].with_columns(extra=1), "lake/0.parquet")
    write(ROWS[1:3].select(pl.lit("x").alias("extra"), "g", "y", "s"), "lake/1.parquet")
    write(ROWS[3:].cast({"y": pl.Int8}), "lake/2")
    assert_table(door("lake")[0])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: rows.drop("g"), "'g' is in 'lake/0.parquet' but missing in 'lake/1.parquet'"),
        (
            lambda rows: rows.cast({"s": pl.Float32}),
            "'s' is Float64 in 'lake/0.parquet' but Float32",
        ),
    ],
)
def test_files_must_agree_on_used_columns(door, change, cause):
    write(ROWS, "lake/0.parquet")
    write(change(ROWS), "lake/1.parquet")
    with pytest.raises(Refused, match=cause):
        door("lake")


@pytest.mark.parametrize("name", ["in.parquet", "in.arrow"])
@pytest.mark.parametrize("unused", ["offset", "repeated"])
@but_the_scheduler
def test_an_unused_column_that_polars_cannot_open(door, name, unused):
    moments = pa.array([datetime(2025, 1, 1)] * 5, pa.timestamp("us", "+05:30"))
    table = pa.table(ROWS.to_dict(as_series=False))
    for column in [moments] if unused == "offset" else [table["y"]] * 2:
        table = table.add_column(0, "unused", column)
    if name == "in.parquet":
        parquet.write_table(table, name)
    else:
        with pa.ipc.new_file(name, table.schema) as writer:
            writer.write(table)
    assert_table(door(name)[0])


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (pd.PeriodIndex(["2024Q4", "2025Q1"], freq="Q"), ["2024Q4", "2025Q1"]),
        (pd.IntervalIndex.from_breaks([5, 10, 100], closed="left"), ["[5, 10)", "[10, 100)"]),
        (pd.Categorical(["young", "old"], ["young", "old"], ordered=True), ["young", "old"]),
    ],
    ids=["period", "interval", "ordered"],
)
@but_the_scheduler
def test_pandas_types_from_their_parquet_file(door, values, labels):
    ROWS.to_pandas().assign(g=values.take([0, 0, 1, 1, 1]))[::-1].to_parquet("in.parquet")
    assert_table(door("in.parquet")[0], *labels)


def text_file(name, text):
    return name, lambda: Path(name).write_text(text, encoding="utf-8")


def workbook(cell=0.25):
    with xlsxwriter.Workbook("in.xlsx") as book:
        old, live = book.add_worksheet("Old"), book.add_worksheet("Live")
        for sheet, rows in ((old, STALE), (live, ROWS)):
            for number, row in enumerate([rows.columns, *rows.rows()]):
                sheet.write_row(number + 2, 1, row)
        live.write_formula(7, 1, "=A1", None, cell)
        live.activate()
        old.hide()


def chart_first():
    with xlsxwriter.Workbook("in.xlsx") as book:
        tab, chart = book.add_chartsheet(), book.add_chart({"type": "line"})
        book.add_worksheet("Blank")
        book.add_worksheet("Notes").write_row(0, 0, ["s", "is the score"])
        ROWS.write_excel(book, book.add_worksheet("Data"), position="B3")
        STALE.write_excel(book, book.add_worksheet("Backup"))
        chart.add_series({"values": "=Data!$B$4:$B$8"})
        tab.set_chart(chart)


@pytest.mark.parametrize("sheet", ["Chart1", "Blank"])
def test_a_named_sheet_without_cells(sheet):
    chart_first()
    with pytest.raises(ValueError, match=f"sheet '{sheet}' has no cells.*other sheets.*'Data'"):
        Files(["in.xlsx"], ["s"], Reading(sheet=sheet)).read(Uses(numbers=["s"]))


NOTED = ROWS.with_columns(note=pl.lit("a, b, c, d, e"))
TEXTS = {
    "csv": text_file("in.csv", ROWS.write_csv()),
    "title": text_file("in.csv", "Export\n" + ROWS.write_csv().upper()[:6] + ROWS.write_csv()[6:]),
    "commas in a tsv": text_file("in.tsv", NOTED.write_csv(separator="\t")),
    "commas in a txt": text_file("in.txt", NOTED.write_csv(separator="\t")),
    "spark quotes": text_file("in.csv", NOTED.write_csv().replace("b, c", 'b 15\\", c')),
    "r write.csv": text_file("in.csv", ROWS.with_row_index("", 1).write_csv(quote_style="always")),
    "r write.table": text_file("in.txt", ROWS.write_csv(separator=" ", quote_style="non_numeric")),
    "repeated unused": text_file(
        "in.csv", ROWS.with_columns(x=1, z=2).write_csv().replace("z", "x")
    ),
    "mixed unused": text_file(
        "in.jsonl",
        ROWS.write_ndjson().replace('"a"', '"a","x":{"k":[1]}').replace('"b"', '"b","x":1'),
    ),
    "gzip": (
        "a.csv.gz",
        lambda: Path("a.csv.gz").write_bytes(gzip.compress(ROWS.write_csv().encode())),
    ),
    "hidden sheet": ("in.xlsx", workbook),
    "chart and notes first": ("in.xlsx", chart_first),
}


@locally
@pytest.mark.parametrize(("name", "save"), TEXTS.values(), ids=TEXTS)
def test_text_formats(door, name, save, tmp_path, monkeypatch):
    temporary = tmp_path / "g=7" / "tmp[1]"
    temporary.mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    save()
    assert_table(door(name)[0])


@locally
def test_partitioned_text(door):
    for code, rows in (("007", ROWS[:2]), ("7", ROWS[2:])):
        Path(f"lake/g={code}").mkdir(parents=True)
        rows.drop("g").write_csv(f"lake/g={code}/part.csv")
    assert_table(door("lake")[0], "007", "7")


@locally
def test_text_files_may_order_their_columns_differently(door):
    ROWS[:1].write_csv("0.csv")
    ROWS[1:3].select("y", "s", "g").write_csv("1.csv")
    ROWS[3:].select(pl.lit(1).alias("id"), "y", "s", "g").write_csv("2.csv")
    assert_table(door("*.csv")[0])


@locally
@pytest.mark.parametrize("line", ['"0.5,1,a', '0.5,1,a,"note', '0.5,1,"a'])
def test_a_quote_that_never_closes_swallows_no_rows(door, line):
    Path("in.csv").write_text(f"{ROWS.write_csv()}{line}\n0.5,0,b\n0.5,1,b\n")
    with pytest.raises(Refused, match=r"a quote opens .* row [67] and never closes"):
        door("in.csv")


@locally
def test_text_is_read_in_one_unicode_form(door):
    ROWS.with_columns(g=pl.Series(["K\u00f6ln", "Ko\u0308ln", "b", "b ", " b"])).write_csv("in.csv")
    table, notes = door("in.csv")
    assert_table(table, "K\u00f6ln", "b")
    assert "look alike" not in notes


@locally
def test_an_excel_error_is_not_a_missing_score(door):
    workbook("#DIV/0!")
    with pytest.raises(Refused, match="column 's', data row 5: '#DIV/0!' is not a number"):
        door("in.xlsx")
    workbook("#N/A")
    assert door("in.xlsx")[0]["n_missing"][0] == 1


@locally
def test_r_row_names_are_named_as_the_cause(door):
    lines = ROWS.with_row_index(offset=1).write_csv(separator="\t").removeprefix("index\t")
    Path("in.tsv").write_text(lines)
    with pytest.raises(Refused, match=r"every row has one cell more.*row\.names = FALSE"):
        door("in.tsv")


@locally
def test_a_spark_vector_is_refused_with_advice_that_works(door):
    vector = pl.struct(type=1, values=pl.concat_list(1 - pl.col("s"), "s"))
    write(ROWS.with_columns(s=vector), "in.parquet")
    with pytest.raises(Refused, match=r"list\.get\(1\), after struct\.field\('values'\)"):
        door("in.parquet")


@pytest.mark.parametrize("door", ["client", "scheduler"], indirect=True)
def test_a_cluster_refuses_text(door):
    ROWS.write_csv("in.csv")
    with pytest.raises(Refused, match=r"in\.csv: a cluster reads parquet"):
        door("in.csv")


@pytest.mark.parametrize("door", ["library", "client"], indirect=True)
@pytest.mark.parametrize(("name", "end"), [("lake", "/"), ("lake", ""), ("my é.parquet", "")])
@pytest.mark.parametrize("is_remote", [False, True])
def test_a_url_is_read_as_a_path_is(door, name, end, is_remote, request):
    if is_remote:
        request.getfixturevalue("as_remote")
    partitioned("007", "7")
    write(STALE, "lake/_temporary/0/part.parquet")
    Path("lake/_SUCCESS").write_text("{}")
    assert_table(door(Path("lake").rename(name).absolute().as_uri() + end)[0], "007", "7")
