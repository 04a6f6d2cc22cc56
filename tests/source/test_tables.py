"""Folders whose log says which rows are live: Delta tables and Databricks' commits."""

import json
import os
import struct
from datetime import UTC, date, datetime
from pathlib import Path
from urllib.parse import quote

import polars as pl
import pytest
from deltalake import DeltaTable

from polars_binmetrics._source import Uses, open_shared, open_source
from tests.source.samples import ROWS, STALE, Refused, assert_table, locally, with_segments, write

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
TYPES = {"s": "double", "y": "long", "g": "string"}


def added(table, path, rows, deleted=(), **partitions):
    """Writes a data file, and gives its entry in the log."""
    write(rows, f"{table}/{path}")
    entry = {
        "path": quote(path, safe="/="),
        "partitionValues": partitions,
        "size": Path(table, path).stat().st_size,
        "modificationTime": 0,
        "dataChange": True,
        "stats": json.dumps({"numRecords": len(rows)}),
    }
    if deleted:
        # One Roaring bitmap with one array container. An even count needs no padding.
        header = (1681511377, 1, 0, 12346, 1, 0, len(deleted) - 1, 16)
        bitmap = struct.pack(f"<IQIIIHHI{len(deleted)}H", *header, *deleted)
        words = (word for (word,) in struct.iter_unpack(">I", bitmap))
        entry["deletionVector"] = {
            "storageType": "i",
            "pathOrInlineDv": "".join(Z85[w // 85**k % 85] for w in words for k in (4, 3, 2, 1, 0)),
            "sizeInBytes": len(bitmap),
            "cardinality": len(deleted),
        }
    return entry


def write_log(table, entries, features=("deletionVectors",), is_mapped=False):
    def mapping(index, name):
        physical = {
            "delta.columnMapping.id": index,
            "delta.columnMapping.physicalName": f"c-{name}",
        }
        return physical if is_mapped else {}

    fields = [
        {"name": name, "type": kind, "nullable": True, "metadata": mapping(index, name)}
        for index, (name, kind) in enumerate(TYPES.items(), 1)
    ]
    protocol = {"minReaderVersion": 2, "minWriterVersion": 5}
    if features:
        protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
        protocol |= {"readerFeatures": features, "writerFeatures": features}
    mode = {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "3"}
    metadata = {
        "id": "table",
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json.dumps({"type": "struct", "fields": fields}),
        "partitionColumns": list(entries[0]["partitionValues"]),
        "configuration": mode if is_mapped else {},
    }
    actions = [{"protocol": protocol}, {"metaData": metadata}, *({"add": e} for e in entries)]
    Path(table, "_delta_log").mkdir()
    Path(table, "_delta_log", f"{0:020}.json").write_text("\n".join(map(json.dumps, actions)))


def thinned_table(table, inner="Xy"):
    """Its folders do not tell its partitions."""
    first = pl.concat([STALE[:1], ROWS[:1], STALE[:1], ROWS[1:2]]).drop("g")
    entries = [
        added(table, f"{inner}/0.parquet", first, deleted=[0, 2], g="a"),
        added(table, "g=a/1.parquet", ROWS[2:3].drop("g"), g="b"),
        added(table, "2.parquet", ROWS[3:].drop("g"), g="b"),
    ]
    write_log(table, entries)


def test_deleted_rows_stay_deleted_and_partitions_come_from_the_log(door):
    thinned_table("My Drive/données")
    assert_table(door("My Drive/données")[0])


@pytest.mark.parametrize("name", ["a b", "é", "100%", "run[1]", "a#b", "g=z", "a+b"])
def test_any_name_above_or_inside_a_delta_table(name):
    thinned_table(f"{name}/table", inner=name)
    os.symlink(name, "link")
    uses = Uses(numbers=["s"], label="y", slices=["g"])
    for path in (f"{name}/table", "link/table"):
        parts = pl.concat(part.scan() for part in open_shared(path, []).parts(uses, 1))
        for rows in (open_source(path, []).read(uses), parts):
            assert rows.collect().sort(pl.all()).equals(ROWS.sort(pl.all()))


@locally
def test_escapes_are_read_inside_a_delta_table_and_refused_above_it(door):
    thinned_table("a b", inner="at=09%3A30")
    assert_table(door("a b")[0])
    thinned_table("a%20b")
    with pytest.raises(Refused, match="Delta table whose path holds an escape"):
        door("a%20b")


@locally
def test_a_delta_table_without_live_rows(door):
    ROWS.write_delta("table", delta_write_options={"partition_by": ["g"]})
    DeltaTable("table").delete()
    with pytest.raises(Refused, match=r"no (data )?rows"):
        door("table")


@pytest.mark.parametrize(
    "values",
    [
        ("007", "7"),
        ("a b/é%20", None),
        (2, None),
        (False, True),
        (date(2025, 1, 31), date(2025, 2, 1)),
        (datetime(2025, 1, 31, 9, 30, tzinfo=UTC), datetime(2025, 2, 1, tzinfo=UTC)),
    ],
)
def test_partition_values_keep_their_type(values):
    rows = with_segments(*values)
    rows.write_delta("table", delta_write_options={"partition_by": ["g"]})
    for names in (["s", "g"], ["g"]):
        found = open_source("table").read(Uses(inputs=names)).collect()
        assert found.sort(names).equals(rows.select(names).sort(names))


@locally
def test_a_column_added_later_is_null_in_older_files(door):
    ROWS[2:].drop("g").write_delta("table")
    ROWS[:2].write_delta("table", mode="append", delta_write_options={"schema_mode": "merge"})
    assert_table(door("table")[0], "a", "null")


@pytest.mark.parametrize(
    ("door", "features"), [("command", ()), ("library", ("columnMapping",))], indirect=["door"]
)
def test_mapped_columns_are_refused_by_name(door, features):
    entry = added("table", "0.parquet", ROWS.rename(lambda name: f"c-{name}"))
    write_log("table", [entry], features, is_mapped=True)
    with pytest.raises(Refused, match=r"Delta table: .*column ?[mM]apping"):
        door("table")


@pytest.mark.parametrize("door", ["library"], indirect=True)
@pytest.mark.parametrize("end", ["", "/", "/**/*.parquet"])
def test_a_delta_table_under_a_remote_url_is_refused(door, end, as_remote):
    ROWS.write_delta("table")
    with pytest.raises(Refused, match=r"is a Delta table.*scan_delta"):
        door(Path("table").absolute().as_uri() + end)


@pytest.mark.parametrize("door", ["library", "client"], indirect=True)
@pytest.mark.parametrize("end", ["", "/"])
def test_a_delta_table_under_a_file_url_is_read(door, end):
    STALE.write_delta("g 1")
    ROWS.write_delta("g 1", mode="overwrite")
    assert_table(door(Path("g 1").absolute().as_uri() + end)[0])


def job(number, *parts, committed=None, removed=()):
    """Gives the files' names. `committed` counts those of its files that the job committed."""
    names = [f"part-{i:05}-tid-{number}-0c1f-1-c000.snappy.parquet" for i in range(len(parts))]
    for name, rows in zip(names, parts, strict=True):
        write(rows, f"lake/day=1/{name}")
    Path(f"lake/day=1/_started_{number}").touch()
    if committed is not None:
        changes = {"added": names[:committed], "removed": removed}
        Path(f"lake/day=1/_committed_{number}").write_text(json.dumps(changes))
    return names


@pytest.mark.parametrize(
    ("door", "path"),
    [("library", "lake"), ("client", "lake"), ("command", "lake/*/*.parquet")],
    indirect=["door"],
)
def test_only_the_files_that_databricks_committed_count(door, path):
    overwritten = job(1, STALE, committed=1)
    job(2, STALE)
    job(3, ROWS[:3], STALE, committed=1, removed=overwritten)
    job(4, ROWS[3:])
    Path("lake/day=1/_started_4").unlink()  # As a vacuum leaves an old job.
    table, notes = door(path)
    assert_table(table)
    assert "passed over 3 file(s) that Databricks did not commit" in notes


@locally
def test_a_databricks_job_that_has_not_ended(door):
    (name,) = job(1, ROWS)
    with pytest.raises(Refused, match="only files that Databricks did not commit"):
        door("lake")
    assert_table(door(f"lake/day=1/{name}")[0])
    Path("lake/day=1/_committed_1").write_text('{"added": [')
    with pytest.raises(Refused, match="_committed_1 does not list the files"):
        door("lake")
