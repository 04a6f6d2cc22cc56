"""Frames of pandas, Arrow and Polars, and the columns that a call takes from any source."""

import gc
import pickle
import tempfile
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest

import polars_binmetrics as binm
from polars_binmetrics._source import Uses, open_shared, open_source
from polars_binmetrics._source.files.stored import PATH, value_by_file
from tests.source.samples import ROWS, assert_table, with_segments, write

OFFSET = pd.to_datetime([f"2025-01-0{day}T10:00+05:30" for day in (1, 1, 2, 2, 2)]).as_unit("us")


def audit(frame, score="s", slices=("g",), **options):
    return binm.evaluate(frame, score, "y", metrics=["brier"], slices=slices, **options)


def with_pandas(values):
    return ROWS.to_pandas().assign(g=values.take([0, 0, 1, 1, 1]))


def awkward_frame():
    unused = {
        "at": OFFSET,
        "complex": [1j] * 5,
        "objects": [object(), {}, 1, "a", None],
        "sparse": pd.arrays.SparseArray([0] * 5),
    }
    ids = pd.DataFrame({"id": range(5)})
    return pd.concat([ids, ids, ROWS.to_pandas().assign(**unused)], axis=1)


def awkward_table():
    table = ROWS.to_arrow().append_column("at", pa.array(OFFSET))
    table = table.append_column("runs", pa.RunEndEncodedArray.from_arrays([5], [1]))
    return table.add_column(0, "id", table["y"]).add_column(0, "id", table["y"])


@pytest.mark.parametrize("make", [awkward_frame, awkward_table])
def test_unused_columns_stop_nothing(make):
    for score in ("s", cs.float(), pl.nth(2), (pl.nth(2) * 1).alias("s")):
        assert_table(audit(make(), score))
    with pytest.raises(ValueError, match="2 columns are called 'id'"):
        audit(make(), slices=["id"])
    with pytest.raises(TypeError, match="column 'id' cannot be read"):
        audit(make(), (pl.nth(0) * 1).alias("s"))
    assert audit(make(), slices=["at"])["slice"][1] == "at=2025-01-01 04:30:00.000000+00:00"


def test_a_named_index_is_a_column_but_no_selector_picks_it():
    indexed = ROWS.with_row_index("id").to_pandas().set_index(["id", "g"])
    assert_table(audit(indexed, cs.numeric()))


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        (pd.PeriodIndex(["2024-12", "2025-01"], freq="M"), ["2024-12", "2025-01"]),
        (pd.IntervalIndex.from_breaks([5, 10, 100]), ["(5, 10]", "(10, 100]"]),
        (pd.Categorical(["young", "old"], ["young", "old"], ordered=True), ["young", "old"]),
        (pd.Categorical([10, 2], [10, 2], ordered=True), ["10", "2"]),
        (pd.Categorical([2, 10]), ["2", "10"]),
        (pd.to_timedelta([1, 2], unit="D"), ["1 day, 0:00:00", "2 days, 0:00:00"]),
        (pd.to_datetime(["2025-01-01", None]).as_unit("ms"), ["2025-01-01 00:00:00.000", "null"]),
        (pd.array([1, None], dtype="Int64"), ["1", "null"]),
    ],
    ids=["period", "interval", "ordered", "ordered codes", "codes", "duration", "NaT", "NA"],
)
@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table], ids=["pandas", "arrow"])
def test_pandas_types_as_slices_and_references(values, labels, convert):
    frame = convert(with_pandas(values))
    assert_table(audit(frame), *labels)
    for reference, other in ((values[0], labels[1]), (values[1], labels[0])):
        options = {"slices": ["g"], "metrics": ["accuracy"], "reference": {"g": reference}}
        assert binm.gaps(frame, "s", "y", **options)["slice"].to_list() == [f"g={other}"]


def test_an_extension_type_is_sliced_by_what_it_stores():
    extension = pl.Extension("example.code", pl.Int64)
    assert_table(audit(with_segments(2, 10).with_columns(pl.col("g").ext.to(extension))), "2", "10")


@pytest.mark.parametrize("saved", [False, True])
def test_a_category_of_numbers_is_searched_code_by_code(saved):
    rng = np.random.default_rng(0)
    y, store = rng.integers(0, 2, 6000), rng.integers(1, 31, 6000)
    score = 2 * y * (store != 17) + rng.normal(size=6000)
    frame = pd.DataFrame({"s": score, "y": y, "store": pd.Categorical(store)})
    frame.to_parquet("in.parquet")
    source = "in.parquet" if saved else frame
    found = binm.worst_slices(source, "s", "y", features=["store"])
    assert found.select("slice", "n").rows() == [("store=17", (store == 17).sum())]
    assert binm.evaluate(source, "s", "y", slices=["store"])["keys"][-1] == {"store": 30}


@pytest.mark.parametrize(
    ("values", "reference"),
    [
        ((date(2025, 1, 1), date(2025, 1, 2)), "2025-01-01"),
        ((datetime(2025, 1, 1), datetime(2025, 1, 2)), "2025-01-01"),
        ((datetime(2025, 1, 1), datetime(2025, 1, 2)), np.datetime64("2025-01-01", "ns")),
        (("01", "02"), 1),
        ((1, 2), "1"),
        ((None, "null"), None),
        (("null", None), "null"),
        ((float("nan"), None), float("nan")),
    ],
)
def test_a_reference_may_be_written_as_its_label(values, reference):
    options = {"slices": ["g"], "metrics": ["accuracy"], "reference": {"g": reference}}
    assert binm.gaps(with_segments(*values), "s", "y", **options)["n"].to_list() == [3]


def test_a_number_that_two_codes_spell_is_no_reference():
    with pytest.raises(ValueError, match=r"7 \(int\) never occurs .* 007, 07"):
        binm.gaps(with_segments("007", "07"), "s", "y", slices=["g"], reference={"g": 7})


@pytest.mark.parametrize("kind", [pl.Series, pd.Series, np.array])
def test_a_series_may_list_names_but_not_values(kind):
    assert_table(audit(ROWS, slices=kind(["g"])))
    with pytest.raises(TypeError, match=r"takes column names, but got a (Series|ndarray)"):
        audit(ROWS, slices=kind(list("aabbb")))


def test_text_is_typed_for_selectors_and_expressions():
    Path("in.csv").write_text("s,y,code,age,version\n0.5,yes,007,NA,1.1\n1,No,7,30.5,1.10\n")
    old = (pl.col("age") > 30).alias("old")
    found = audit("in.csv", cs.numeric() - cs.by_name("age"), [old, "version"], pos_label="Yes")
    assert found.select("slice", "model", "value").rows() == [
        ("overall", "s", 0.625),
        ("old=true", "s", 1),
        ("old=null", "s", 0.25),
        ("version=1.1", "s", 0.25),
        ("version=1.10", "s", 1),
    ]
    features = open_source("in.csv").read(Uses(features=["code", "age", "version"]))
    assert features.collect_schema().dtypes() == [pl.String, pl.Float64, pl.String]


@pytest.mark.parametrize(("pos_label", "positives"), [(1, 2), (0, 3), (True, 2), (False, 3)])
def test_pos_label_of_any_type_in_text(pos_label, positives):
    ROWS.write_csv("in.csv")
    assert audit("in.csv", pos_label=pos_label)["n_positive"][0] == positives


def test_a_folder_above_the_data_is_a_column_only_when_named():
    write(ROWS, "job=7/in.parquet")
    assert_table(audit("job=7", cs.numeric()))
    assert audit("job=7", slices=["job"])["slice"].to_list() == ["overall", "job=7"]


@pytest.mark.parametrize(
    ("path", "save"), [("k=1/in.parquet", ROWS.write_parquet), ("k=1/in.arrow", ROWS.write_ipc)]
)
def test_a_key_alone_has_a_value_for_each_row(path, save):
    Path("k=1").mkdir()
    save(path)
    assert open_source(path).read(Uses(slices=["k"])).collect()["k"].to_list() == [1] * 5


def test_rows_of_text_outlive_their_source_and_leave_no_file(tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    ROWS.write_csv("in.csv")
    rows = open_source("in.csv").read(Uses(numbers=["s"], slices=["g"]))
    gc.collect()
    assert rows.collect().equals(ROWS.select("s", "g"))
    plan = rows.head(1).explain()
    # By its name: on Windows, Polars would read an open file into memory.
    assert "Parquet SCAN" in plan
    assert str(temporary).replace("\\", "/") in plan
    assert "python_udf" not in plan
    del rows
    gc.collect()
    assert list(temporary.iterdir()) == []


def test_partitions_are_found_by_the_paths_that_polars_reports_on_windows():
    locations = ["C:\\lake\\g=a\\0.parquet", "\\\\?\\C:\\lake\\g=b\\0.parquet", "/odd\\name"]
    reported = ["C:/lake/g=b/0.parquet", "/odd\\name", "C:/lake/g=a/0.parquet"]
    found = pl.DataFrame({PATH: reported}).select(value_by_file(locations, pl.Series(list("abc"))))
    assert found.to_series().to_list() == list("bca")


def test_parts_add_up_to_the_whole():
    write(ROWS.cast({"y": pl.Int8}), "lake/k=1/0.parquet")
    write(ROWS.select("g", "y", "s"), "lake/k=2/0.parquet")
    write(ROWS, "lake/k=3/0.parquet")
    source, uses = open_shared("lake"), Uses(numbers=["s"], label="y", slices=["k"])
    parts = pickle.loads(pickle.dumps(source.parts(uses, 2)))
    assert [part.length for part in parts] == [2, 2, 1] * 3
    assert pl.concat(part.scan() for part in parts).collect().equals(source.read(uses).collect())
    write(ROWS[:4], "lake/k=3/0.parquet")
    with pytest.raises(RuntimeError, match="gave different rows"):
        parts[-1].scan()
