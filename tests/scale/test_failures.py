"""A run that cannot finish names the cause, and leaves nothing behind."""

import errno
import signal
from pathlib import Path

import polars as pl
import pytest
from polars.io.plugins import register_io_source

import polars_binmetrics as binm
from polars_binmetrics._engines.spill import Spill
from tests.scale.samples import TINY, predictions


def run(frame, **options):
    return binm.evaluate(frame, "p", "y", memory_limit=TINY, **options)


def after_each_append(monkeypatch, action):
    append = Spill.append

    def followed(spill, partition, shuffle_block):
        append(spill, partition, shuffle_block)
        action(spill)

    monkeypatch.setattr(Spill, "append", followed)


@pytest.mark.parametrize(
    ("metrics", "named"),
    [(["roc_auc", "mcc", "d2_brier"], "for d2_brier need"), (None, "for average_precision")],
)
def test_bootstrap_is_refused_before_the_source_is_opened(metrics, named):
    with pytest.raises(ValueError, match=f"{named}.*bootstrap"):
        run("no such file.parquet", metrics=metrics, confidence=0.95)


def test_spill_is_removed_on_success(temp_folder, monkeypatch):
    folders = set()
    after_each_append(monkeypatch, lambda spill: folders.add(spill.folder.parent))
    run(predictions())
    assert folders == {temp_folder}
    assert list(temp_folder.iterdir()) == []


def test_spill_is_removed_on_ctrl_c(temp_folder, monkeypatch):
    after_each_append(monkeypatch, lambda _spill: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        run(predictions(120_000))
    assert list(temp_folder.iterdir()) == []


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_full_disk(temp_folder, monkeypatch):
    def fill(spill):
        for partition in range(20):
            (spill.folder / str(partition)).unlink(missing_ok=True)
            (spill.folder / str(partition)).symlink_to("/dev/full")

    after_each_append(monkeypatch, fill)
    with pytest.raises(OSError, match=r"binm: the disk .* is full .* TMPDIR") as raised:
        run(predictions())
    assert raised.value.errno == errno.ENOSPC
    assert list(temp_folder.iterdir()) == []


@pytest.mark.parametrize("size", [0, 3, 2000])
def test_truncated_file_is_named(files, size):
    files[1].write_bytes(files[1].read_bytes()[:size])
    with pytest.raises(pl.exceptions.ComputeError, match=r"b\.parquet' is truncated"):
        run(files[0].parent / "*.parquet")


def test_truncated_file_in_a_lazy_frame(files):
    files[1].write_bytes(files[1].read_bytes()[:2000])
    with pytest.raises(pl.exceptions.ComputeError, match="binm: a source file is truncated"):
        run(pl.scan_parquet(files))


@pytest.mark.parametrize("name", ["gone.parquet", "gone/*.parquet"])
def test_missing_file_is_named(files, name):
    with pytest.raises(FileNotFoundError, match="gone"):
        run([*files, files[0].parent / name])


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ([pl.exclude("p"), pl.col("p").cast(pl.String)], "p"),
        ([pl.exclude("y")], "y"),
    ],
)
def test_differing_schemas(files, columns, name):
    predictions(50).select(columns).write_parquet(files[2])
    with pytest.raises(pl.exceptions.SchemaError, match=rf"schemas differ: column '{name}'.*c\."):
        run(files)
    with pytest.raises(pl.exceptions.PolarsError, match="binm: the source files' schemas differ"):
        run(pl.scan_parquet(files))


@pytest.mark.parametrize(
    "change", [pl.DataFrame.head, lambda frame: frame.with_columns(pl.col("day") + 1)]
)
def test_source_that_changes_between_reads(change, temp_folder):
    frame = predictions()

    def source(columns, predicate, n_rows, batch_size):
        is_spilling = any(temp_folder.iterdir())
        yield (change(frame) if is_spilling else frame).select(columns or pl.all())

    with pytest.raises(RuntimeError, match="gave different rows when it was read again"):
        run(register_io_source(source, schema=frame.schema), slices=["day"])
    assert list(temp_folder.iterdir()) == []


@pytest.mark.parametrize(
    ("column", "value", "metric", "message"),
    [
        ("p", float("nan"), "roc_auc", "score 'p' contains NaN"),
        ("p", 1.5, "keras_auc", "score 'p' has values outside"),
        ("p", 1.5, "log_loss", "score 'p' has values outside"),
        ("w", -1.0, "roc_auc", "weight 'w' has negative values"),
    ],
)
def test_bad_value_in_the_last_row(column, value, metric, message):
    frame = predictions(70_000).drop_nulls().filter(pl.col("w") > 0)
    frame[-1, column] = value
    with pytest.raises(pl.exceptions.InvalidOperationError) as raised:
        run(frame, metrics=[metric], weight="w")
    assert f"binm: {message}" in str(raised.value).splitlines()[0]
