"""Keys and percentages as R, pandas and spreadsheets write them give the clean file's result."""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from pyarrow import parquet

import polars_binmetrics as binm
from polars_binmetrics._errors import InputNote, NullIds
from polars_binmetrics._source import Uses, open_source
from tests.source.samples import ROWS, Refused, assert_table, locally, with_segments, write


def read(role, cells):
    pl.DataFrame({"k": cells, "s": 0.5}).write_csv("in.csv")
    return open_source("in.csv").read(Uses(**{role: ["k"]})).collect()["k"].to_list()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3", "3.0", "10.00", "-2.0"], [3, 3, 10, -2]),
        (["3.0", "10.0", None], [3, 10, None]),
        (["3", "NA", "nan", "NULL", "#N/A", "\\N"], [3, *[None] * 5]),
        (["99999", "1e+05", "100000", "1.2e+07"], [99999, 100000, 100000, 12000000]),
        (["guest", "3", "3.0"], ["guest", "3", "3"]),
        ([str(2**63), f"{2**63 + 1}.0"], [str(2**63), str(2**63 + 1)]),
        (["007", "7"], ["007", "7"]),
        (["250", "250.0", "250.01"], ["250", "250.0", "250.01"]),
        (["Nan", "Na", "1e05", "Li"], ["Nan", "Na", "1e05", "Li"]),
    ],
)
def test_every_key_has_one_spelling_of_a_whole_number(cells, expected):
    roles = ["slices", "features", "names", "ids"]
    pl.DataFrame(dict.fromkeys(roles, cells)).with_columns(s=0.5).write_csv("in.csv")
    found = open_source("in.csv").read(Uses(**{role: [role] for role in roles})).collect()
    assert_frame_equal(found, pl.DataFrame(dict.fromkeys(roles, expected)))


@pytest.mark.parametrize(
    ("role", "cells", "expected"),
    [
        ("ids", ["u1", "NA", "null", "None", "nan"], ["u1", None, None, None, None]),
        ("ids", ["7", ".", "-", "?", "#REF!", "NaT"], [7, *[None] * 5]),
        ("ids", ["u1", ".", "none", "#VALUE!"], ["u1", None, None, None]),
        ("ids", ["u1", "Null", "N/a", "N.A.", "nOne"], ["u1", *[None] * 4]),
        ("names", ["forest", "N/a", "N.A.", "Null"], ["forest", None, None, "Null"]),
        ("ids", ["NA", "NA"], [None, None]),
        ("slices", ["0.5", "NA", "007"], ["0.5", None, "007"]),
        ("slices", ["TRUE", "NA", "FALSE"], ["TRUE", None, "FALSE"]),
        ("names", ["forest", "NA", "null"], ["forest", None, "null"]),
        ("slices", ["EMEA", "NA", "null"], ["EMEA", "NA", "null"]),
        ("slices", ["1.0", "2.0"], ["1.0", "2.0"]),
        ("ids", ["1.0", "2.0"], [1, 2]),
    ],
)
def test_what_depends_on_the_keys_role(role, cells, expected):
    assert read(role, cells) == expected


@pytest.mark.parametrize(
    ("cells", "note"),
    [(["ZA", "NA"], "NA is read as one of them"), (["1.23457E+15", "7"], "have lost digits")],
)
def test_doubtful_ids_stay_as_typed_with_a_note(cells, note):
    with pytest.warns(InputNote, match=note):
        assert read("ids", cells) == cells


def by_cluster(frame, ids="u"):
    return binm.evaluate(frame, "s", "y", metrics=["brier"], cluster_by=ids, confidence=0.9)


def by_group(frame):
    return binm.evaluate(frame, "s", "y", metrics=[binm.metric("group_auc", by="u")])


def by_fold(frame):
    return binm.leaderboard(frame, ["s", "t"], "y", metrics=["brier"], fold="u")


def by_case(frame):
    return binm.leaderboard(frame, "s", "y", metrics=["brier"], model="m", row_id="case")


@pytest.mark.parametrize("audit", [by_cluster, by_group, by_fold, by_case])
def test_ids_reach_every_audit_alike(audit):
    rng, row = np.random.default_rng(0), pl.int_range(pl.len())
    clean = pl.DataFrame({"s": rng.random(480), "t": rng.random(480)}).with_columns(
        y=row // 2 % 2, u=row // 40, m=row % 2, case=row // 2
    )
    ids = pl.col("u", "case")
    clean.with_columns(pl.when(row % 3 == 0).then(ids.cast(str) + ".0").otherwise(ids)).write_csv(
        "pandas.csv"
    )
    assert audit("pandas.csv").equals(audit(clean))
    gaps = clean.with_columns(pl.when(row > 3).then(ids))
    gaps.write_csv("r.csv", null_value="NA")
    for frame in ("r.csv", gaps.with_columns(ids.cast(float).fill_null(np.nan))):
        with pytest.raises((NullIds, ValueError), match="null"):
            audit(frame)


def test_the_remedy_for_null_ids_gives_each_missing_id_its_own_cluster():
    row = pl.row_index()
    gaps = pl.DataFrame({"s": np.random.default_rng(0).random(400)}).with_columns(
        y=row % 2, u=pl.when(row < 200).then(row // 4)
    )
    gaps.with_columns(u=pl.format("u{}", "u")).write_csv("r.csv", null_value="NA")
    own_ids = pl.struct("u", row=pl.when(pl.col("u").is_null()).then(row))
    for frame in ("r.csv", gaps.with_columns(pl.col("u").cast(float).fill_null(np.nan))):
        assert_frame_equal(by_cluster(frame, own_ids), by_cluster(gaps, own_ids))


def with_users(*users):
    rows = pl.DataFrame({"u": users * 4, "site": "a"})
    rows.with_columns(s=pl.row_index() / 40, y=pl.row_index() % 3 == 0).write_csv("in.csv")
    return "in.csv"


@pytest.mark.parametrize("ids", [pl.struct("site", "u"), pl.concat_str("site", "u")])
def test_ids_inside_an_expression_are_cleaned(ids):
    assert by_cluster(with_users("guest", "3", "3.0", "4"), ids)["n_clusters"].item() == 3


def test_a_missing_id_inside_an_expression_is_never_pooled_silently():
    path = with_users("u1", "u2", "NA", "Null")
    with pytest.raises(NullIds):
        by_cluster(path, pl.concat_str("site", "u"))
    with pytest.warns(InputNote, match="8 rows have no 'u'"):
        by_cluster(path, pl.struct("site", "u"))


@pytest.mark.parametrize(
    ("cells", "uses", "expected"),
    [
        (["x", "3.0", "NA"], Uses(ids=["k"], slices=[pl.col("k") == "x"]), ["x", "3", None]),
        (["EMEA", "NA"], Uses(ids=[pl.struct("k", "s")], slices=["k"]), ["EMEA", "NA"]),
        (["x", "3", "3.0"], Uses(slices=[pl.col("k").fill_null("")]), ["x", "3", "3"]),
        (["1.5", "2.5"], Uses(ids=[pl.col("k").floor()]), [1.5, 2.5]),
        (["10%", "NA"], Uses(numbers=[1 - pl.col("k")]), [0.1, None]),
        (["0.5", "10%"], Uses(numbers=[pl.col("k").cast(float)]), [0.5, 0.1]),
        (["10%"], Uses(slices=[pl.col("k") > 0.5]), [0.1]),
        (["10%"], Uses(slices=[pl.col("k") == "10%"]), ["10%"]),
        (["10%"], Uses(numbers=[pl.col("k").str.strip_chars("%").cast(float)]), ["10%"]),
    ],
)
def test_what_an_expression_sees(cells, uses, expected):
    pl.DataFrame({"k": cells, "s": 0.5}).write_csv("in.csv")
    assert open_source("in.csv").read(uses).collect()["k"].to_list() == expected


def test_a_stray_cell_under_arithmetic_is_refused_with_its_row():
    ROWS.with_columns(s=pl.Series(["0.5", "#DIV/0!", "1", "0", "1"])).write_csv("in.csv")
    with pytest.raises(ValueError, match="data row 2: '#DIV/0!' is not a number"):
        binm.evaluate("in.csv", 1 - pl.col("s"), "y")


@locally
def test_text_and_parquet_agree_on_a_key(door):
    rows = with_segments(2, 10)
    write(rows[::2], "0.parquet")
    rows[1::2].cast({"g": float}).write_csv("1.csv")
    assert_table(door("0.parquet", "1.csv")[0], "2", "10")


@pytest.mark.parametrize("door", ["command", "client"], indirect=True)
def test_folder_names_are_keys_in_text_too(door):
    for code, rows in (("2", ROWS[:1]), ("2.0", ROWS[1:2]), ("NA", ROWS[2:])):
        write(rows.drop("g"), f"lake/g={code}/part.parquet")
    assert_table(door("lake")[0], "2", "null")


@locally
def test_scores_as_percentages(door):
    ROWS.with_columns(s=pl.Series(["75%", "50.0 %", "0.5", "0", "25\u00a0%"])).write_csv("in.csv")
    assert_table(door("in.csv")[0])
    ROWS.with_columns(s=pl.Series(["75%", "50", "50%", "0%", "25%"])).write_csv("in.csv")
    with pytest.raises(Refused, match="data row 2: '50' has no percent sign"):
        door("in.csv")


def test_a_percentage_is_the_float_that_its_decimal_is():
    tenths = range(1001)
    assert read("numbers", [f"{n / 10}%" for n in tenths]) == [n / 1000 for n in tenths]
    assert read("numbers", ["1.5E-03%", "1e+2 %", "5.%", "7\uff05"]) == [1.5e-5, 1.0, 0.05, 0.07]


def sliced(frame):
    return binm.evaluate(frame, "s", "y", metrics=["brier"], slices=["g"])


UUIDS = [uuid.UUID(int=1)] * 2 + [uuid.UUID(int=2**127 + 0xABC)] * 3


@pytest.mark.parametrize("kind", ["pandas", "category", "dict", "polars", "arrow", "parquet"])
def test_uuids_are_named_by_their_text(kind):
    frame = ROWS.to_pandas().assign(g=UUIDS)
    if kind in ("arrow", "parquet"):
        field = pa.field("g", pa.binary(16), metadata={"ARROW:extension:name": "arrow.uuid"})
        stored = pa.array([value.bytes for value in UUIDS], field.type)
        frame = ROWS.drop("g").to_arrow().append_column(field, stored)
    if kind == "parquet":
        parquet.write_table(frame, "in.parquet")
        frame = Path("in.parquet")
    elif kind == "category":
        frame = frame.astype({"g": "category"})
    elif kind in ("dict", "polars"):
        frame = ROWS.to_dict() | {"g": UUIDS}
    assert_table(sliced(pl.DataFrame(frame) if kind == "polars" else frame), *map(str, UUIDS[1:3]))


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([np.nan, None, "a", "a", "a"], ["a", "null"]),
        (["a", "a", "a", np.nan, pd.NA], ["a", "null"]),
        ([10, 10, 2, 2, 2], ["2", "10"]),
        (["x", "x", 2, 2, 2], ["2", "x"]),
        ([2**60 + 1, 2**60 + 1, 0.5, 0.5, 0.5], ["0.5", str(2**60 + 1)]),
    ],
)
def test_object_arrays_as_slices(values, labels):
    table = sliced(ROWS.to_dict() | {"g": np.array(values, dtype=object)})
    assert table.select("slice", "n").rows()[1:] == [(f"g={labels[0]}", 3), (f"g={labels[1]}", 2)]


def test_objects_in_a_record_array():
    records = ROWS.to_pandas().assign(g=["a", "a", *[np.nan] * 3]).to_records(index=False)
    assert_table(sliced(records), "a", "null")


def test_a_list_of_text_may_mark_its_gaps_with_nan():
    assert_table(sliced(ROWS.to_dict() | {"g": ["a", "a", *[float("nan")] * 3]}), "a", "null")
