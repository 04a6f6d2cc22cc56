"""Partitioned runs work on a real cluster of worker processes."""

import contextlib
import gc
import logging
import os
import signal
from pathlib import Path

import polars as pl
import pytest
from dask.distributed import WorkerPlugin
from dask.utils import key_split

import polars_binmetrics as binm
from tests.presentation import pages
from tests.scale.samples import CLOSED_FORM, EVERY_METRIC, TINY, assert_same, predictions


def assert_as_in_memory(client, frame, score="p", memory_limit=TINY, **options):
    found = binm.evaluate(frame, score, "y", client=client, memory_limit=memory_limit, **options)
    assert_same(found, binm.evaluate(frame, score, "y", **options))


def test_the_report_has_the_same_counts_and_words(client, files):
    options = {"slices": ["segment"], "metrics": ["recall"]}
    found, expected = (
        binm.report(files[:2], "p", "y", client=c, **options) for c in (client, None)
    )
    assert pages.text(found, "verdict", "diagnosis") == pages.text(expected, "verdict", "diagnosis")
    assert pages.data(found) == pages.close_to(pages.data(expected))


def test_every_metric_of_smooth_and_tied_scores(client, files):
    scores = ["other", pl.col("p").clip(0.4)]
    assert_as_in_memory(client, files, scores, metrics=EVERY_METRIC, slices=["segment"], weight="w")


def test_a_path_that_reads_as_a_glob_means_itself(client, tmp_path):
    right, wrong = (pl.DataFrame({"p": [0.9, 0.1], "y": y, "k": 1}) for y in ([1, 0], [0, 1]))
    for frame, name in ((right, "[1]"), (wrong, "1")):
        frame.write_parquet(tmp_path / f"file{name}.parquet")
        frame.write_parquet(tmp_path / f"hive{name}", partition_by="k")
    right.write_parquet(tmp_path / "more.parquet")
    file, hive = tmp_path / "file[1].parquet", tmp_path / "hive[1]"
    for source, rows in ((file, 2), (hive, 2), ([file, tmp_path / "mo*.parquet"], 4)):
        for options in ({}, {"memory_limit": TINY}, {"client": client}):
            found = binm.evaluate(source, "p", "y", metrics=["roc_auc"], slices=["k"], **options)
            assert found.select("value", "n").rows() == [(1, rows)] * 2


def test_intervals_on_a_glob_with_expressions(client, files):
    assert_as_in_memory(
        client,
        files[0].parent / "*.parquet",
        metrics=CLOSED_FORM,
        slices=[pl.col("segment").cast(pl.Categorical), pl.col("day").is_in([0, 2])],
        threshold="cut",
        weight="w",
        weight_kind="sampling",
        confidence=0.95,
    )


@pytest.mark.parametrize("metrics", [None, ["mcc"]])
def test_one_small_file_without_a_limit(client, files, metrics):
    assert_as_in_memory(client, files[0], memory_limit=None, metrics=metrics)


def test_large_file_is_read_in_parts_and_empty_ones_add_nothing(client, files):
    predictions(230_000).write_parquet(files[0], row_group_size=70_000)
    predictions(50).with_columns(w=0.0).write_parquet(files[1])
    predictions(50).clear().write_parquet(files[2])
    assert_as_in_memory(client, files, memory_limit="20MB", slices=["segment"], weight="w")


def test_hive_partitioned_folder(client, tmp_path):
    for (day,), part in predictions().partition_by("day", as_dict=True).items():
        (tmp_path / f"day={day}").mkdir()
        part.drop("day").write_parquet(tmp_path / f"day={day}" / "scores.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert_as_in_memory(client, tmp_path, metrics=["roc_auc"], slices=["day"])


def test_caller_needs_no_access_to_the_files(client, files, monkeypatch):
    expected = binm.evaluate(files, "p", "y", slices=["day"])
    # The workers are other processes, and keep these.
    monkeypatch.delattr("polars.scan_parquet")
    monkeypatch.delattr("polars_binmetrics._source.files.table.data_files")
    found = binm.evaluate(files[0].parent / "*.parquet", "p", "y", slices=["day"], client=client)
    assert_same(found, expected)


def test_run_leaves_no_tasks_and_upsets_no_scheduler(client, files, caplog):
    gc.collect()  # An earlier test's traceback may still hold its own run's tasks.
    scheduler_log = logging.getLogger("distributed.core")
    scheduler_log.addHandler(caplog.handler)
    try:
        binm.evaluate(files, "p", "y", slices=["day"], client=client)
        # Messages arrive in order, so by this task's end the scheduler has let the run's go.
        last = client.submit(int)
        last.result()
    finally:
        scheduler_log.removeHandler(caplog.handler)
    assert set(client.cluster.scheduler.tasks) == {last.key}
    assert [record for record in caplog.records if record.levelno >= logging.ERROR] == []


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": pl.col("p").median()},
        {"slices": [pl.col("cut").rank() > 100]},
        {"slices": [pl.col("day").is_in(pl.col("copies").implode())]},
        {"slices": [pl.col("day").replace(pl.int_range(3), pl.col("copies").head(3))]},
        {"weight": pl.col("w").map_batches(pl.Series.reverse, pl.Float64)},
    ],
)
def test_expression_that_needs_other_rows_is_refused(client, files, options):
    with pytest.raises(ValueError, match="each worker sees only some rows"):
        binm.evaluate(files, "p", "y", client=client, **options)


def test_frame_in_memory_is_refused(client):
    with pytest.raises(TypeError, match="frame must be a parquet path"):
        binm.evaluate(predictions(10), "p", "y", client=client)


def test_client_must_be_one(files):
    with pytest.raises(TypeError, match=r"client must be a dask\.distributed\.Client"):
        binm.evaluate(files, "p", "y", client="scheduler")


def test_failures_on_workers_reach_the_caller(client, files):
    def run():
        binm.evaluate(files, "p", "y", client=client)

    predictions(50).with_columns(p=float("nan")).write_parquet(files[2])
    with pytest.raises(pl.exceptions.InvalidOperationError, match="score 'p' contains NaN"):
        run()
    predictions(50).drop("y").write_parquet(files[2])
    with pytest.raises(pl.exceptions.SchemaError, match="schemas differ: column 'y'"):
        run()
    files[2].write_bytes(files[2].read_bytes()[:-10])
    with pytest.raises(pl.exceptions.ComputeError, match=r"c\.parquet' is truncated"):
        run()
    files[2].unlink()
    with pytest.raises(FileNotFoundError, match=r"c\.parquet"):
        run()


class KillOnce(WorkerPlugin):
    """Kill the first worker to finish a task of one kind, before it can hand the result on."""

    name = "kill-once"

    def __init__(self, kind: str, marker: Path) -> None:
        self.kind, self.marker = kind, marker

    def transition(self, key, start, finish, **kwargs):
        if (start, finish) == ("executing", "memory") and key_split(key) == self.kind:
            with contextlib.suppress(FileExistsError):
                self.marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("kind", ["shuffle-transfer", "p2pshuffle", "sweep"])
def test_same_result_when_a_worker_is_killed(client, files, tmp_path, kind):
    options = {"slices": ["segment"], "weight": "w", "memory_limit": TINY, "client": client}
    client.wait_for_workers(2)
    undisturbed = binm.evaluate(files, "p", "y", **options)
    client.register_plugin(KillOnce(kind, tmp_path / "killed"))
    try:
        found = binm.evaluate(files, "p", "y", **options)
    finally:
        client.wait_for_workers(2)
        client.unregister_worker_plugin(KillOnce.name)
    assert (tmp_path / "killed").exists()
    assert found.equals(undisturbed)


def test_calibration_of_the_ratio(client, files):
    options = {"metrics": ["observed_expected_ratio"], "slices": ["segment"], "bands": [0.3]}
    found = binm.calibration(files, "p", "y", client=client, memory_limit=TINY, **options)
    assert_same(found, binm.calibration(files, "p", "y", **options))
