"""Queries call back into Python, yet they pickle, share threads, fork and stop on Ctrl-C."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._kernel.threads import in_parallel
from tests.kernel.samples import grouped_rows
from tests.project.layout import ROOT

needs_posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and signals")


def query():
    score, rows = binm.score("s"), grouped_rows("smooth").with_columns(pl.col("s").abs() / 9)
    exprs = [score.roc_auc("y", weight="w"), score.log_loss("y"), score.pr_curve("y")]
    exprs += [score.compare_auc("y", baseline="other"), score.ece("y"), score.best_threshold("y")]
    return rows.lazy().group_by("g").agg(exprs).sort("g")


def in_new_python(code, stdin=b""):
    # The time limit only turns a hang into a failure.
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, input=stdin, capture_output=True, cwd=ROOT, timeout=120)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def test_a_pickled_query_runs_in_a_process_that_has_not_imported_us():
    planned = query()
    planned.collect_schema()
    code = """
import pickle, sys
found = [query.collect() for query in pickle.load(sys.stdin.buffer)]
pickle.dump(found, sys.stdout.buffer)
"""
    first, second = pickle.loads(in_new_python(code, pickle.dumps([query(), planned])))
    assert_frame_equal(first, query().collect())
    assert_frame_equal(second, first)


def test_queries_from_several_threads(block_rows):
    shared = query()
    with ThreadPoolExecutor(6) as pool:
        engines = ["in-memory", "streaming"] * 3
        results = list(pool.map(lambda engine: shared.collect(engine=engine), engines))
    for found in results + pl.collect_all([shared, query()]):
        assert_frame_equal(found, results[0])


def test_an_audit_inside_callbacks_that_hold_all_of_polars_threads():
    code = """
import polars as pl, polars_binmetrics as binm

def rows_of_the_audit(group):
    models, options = ["linear", "forest"], {"slices": ["channel"], "metrics": ["roc_auc", "brier"]}
    return binm.evaluate(group.struct.unnest(), models, "y", **options).height

rows = binm.demo_data(280_000).with_columns(part=pl.row_index() % 4)
audited = pl.struct(pl.all()).map_batches(rows_of_the_audit, pl.Int64, returns_scalar=True)
print(rows.group_by("part").agg(rows=audited)["rows"].sum())
"""
    assert int(in_new_python(code)) == 4 * 16


@needs_posix
def test_forked_and_spawned_children_after_the_kernel_has_run():
    """Polars' own threads do not survive a fork, so the parent runs only the kernel before it."""
    code = """
import multiprocessing, pickle, sys
from polars_binmetrics._kernel import sweep, threads
from tests.kernel.test_processes import collected

sweep.BLOCK_ROWS = 7
threads.in_parallel(abs, range(9), 3)
found = []
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        found.append(pool.apply(collected))
pickle.dump(found, sys.stdout.buffer)
"""
    forked, spawned = pickle.loads(in_new_python(code))
    assert_frame_equal(forked, collected())
    assert_frame_equal(spawned, collected())


def collected():
    return query().collect()


@needs_posix
def test_ctrl_c_stops_the_kernel_on_whichever_thread_polars_calls_it():
    code = """
import os, signal, time
import polars_binmetrics as binm
from polars_binmetrics._kernel import ranking, sweep
from tests.kernel.samples import grouped_rows

def slow_sort(sample, groups, *arguments, sort=ranking.Sample.score_ranges, **options):
    blocks.append(groups)
    if blocks[0] is groups:
        os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.01)
    return sort(sample, groups, *arguments, **options)

sweep.BLOCK_ROWS, ranking.Sample.score_ranges = 2, slow_sort
rows, auc = grouped_rows("smooth", [2] * 1000).lazy(), binm.score("s").roc_auc("y")
for query in (rows.group_by("g").agg(auc), rows.select(auc.over("g"))):
    for engine in ("in-memory", "streaming"):
        blocks = []
        try:
            query.collect(engine=engine)
        except KeyboardInterrupt:
            print("stopped" if len(blocks) < 1000 else "finished", flush=True)
os._exit(0)  # The streaming engine may return first and leave the kernel running.
"""
    assert in_new_python(code).split() == [b"stopped"] * 4


@needs_posix
def test_ctrl_c_leaves_no_thread_behind_and_the_remaining_blocks_undone(monkeypatch):
    started, caller_is_waiting, join = [], threading.Event(), threading.Thread.join

    def announced_join(thread, timeout=None):
        caller_is_waiting.set()
        join(thread, timeout)

    def block(_index):
        started.append(threading.current_thread())
        if threading.current_thread() is threading.main_thread():
            signal.raise_signal(signal.SIGINT)
        else:
            # The time limit only turns a hang into a failure.
            caller_is_waiting.wait(120)

    monkeypatch.setattr(threading.Thread, "join", announced_join)
    with pytest.raises(KeyboardInterrupt):
        in_parallel(block, range(100), 3)
    assert caller_is_waiting.is_set()
    assert len(started) == len(set(started))
    assert [thread for thread in started if thread.is_alive()] == [threading.main_thread()]
