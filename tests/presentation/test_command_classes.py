"""The command on multiclass scores and on tags."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from benchmarks.multiclass_error_rates import EVEN, classified

NAMES = ["cat", "big dog", ">=3"]
COLUMNS = ["p0", "p1", "p2"]
FLAGS = [f"--class-score={name}={column}" for name, column in zip(NAMES, COLUMNS, strict=True)]
FRAME = classified(np.random.default_rng(0), 700, EVEN, 3).select(
    "g",
    pl.col("p").arr.to_struct(COLUMNS).struct.unnest(),
    y=pl.col("y").replace_strict(range(3), NAMES),
    topic=pl.concat_list(pl.format("t{}", "g"), pl.format("w{}", pl.col("week") % 2)),
)


def test_class_scores_give_the_table_of_evaluate(run):
    percentages = pl.format("{}%", pl.col("p0") * 100).alias("p0")
    FRAME.drop("topic").with_columns(percentages).write_csv("rows.csv")
    gates = "--require multiclass_accuracy>=0.5 --require roc_auc>=0.99"
    done = run(f"audit rows.csv --label y --slice g --output out.parquet {gates}", *FLAGS)
    assert done.exit_code == 1
    assert "PASSED multiclass_accuracy>=0.5" in done.stdout
    assert "model: big dog on g=1" in done.stdout and "model, all classes" in done.stdout
    score = pl.struct(**dict(zip(NAMES, COLUMNS, strict=True))).alias("model")
    expected = binm.evaluate(FRAME, score, "y", slices=["g"]).drop("keys")
    assert_frame_equal(pl.read_parquet("out.parquet").drop("keys"), expected)


def test_a_swap_in_a_tag_fails_the_gate_until_it_is_accepted(run):
    is_hit = pl.col("g") == 1
    swapped = (
        pl.when(is_hit).then(b).otherwise(a).alias(a) for a, b in (("p0", "p2"), ("p2", "p0"))
    )
    FRAME.with_columns(*swapped, pl.col("topic").list.join("|")).write_csv("rows.csv")
    words = "audit rows.csv --label y --tags topic --fail-on-findings"
    done = run(f"{words} --findings found.csv --html page.html", *FLAGS)
    assert done.exit_code == 1 and "in topic has t1" in done.stdout and "swapped" in done.stdout
    assert run(f"{words} --accept found.csv", *FLAGS).exit_code == 0
    pl.read_csv("found.csv").with_columns(pl.lit("big dog").alias("class")).write_csv("other.csv")
    assert run(f"{words} --accept other.csv", *FLAGS).exit_code == 1


@pytest.mark.parametrize("name", ["lists.parquet", "lists.ndjson", "bars.csv", "json.csv"])
def test_tags_in_every_kind_of_file(run, name):
    frame = FRAME.select("p0", "topic", y=pl.col("y") == "cat")
    frame.write_parquet("lists.parquet")
    frame.write_ndjson("lists.ndjson")
    frame.with_columns(pl.col("topic").list.join("|")).write_csv("bars.csv")
    frame.with_columns(topic=pl.Series(map(json.dumps, frame["topic"].to_list()))).write_csv(
        "json.csv"
    )
    done = run(f"audit {name} --score p0 --label y --tags topic --output out.parquet")
    assert done.exit_code == 0, done.output
    expected = binm.evaluate(frame, "p0", "y", slices=[binm.tags("topic")])
    assert_frame_equal(pl.read_parquet("out.parquet"), expected)


def test_a_list_as_a_slice_points_to_tags(run):
    FRAME.with_columns(y=pl.col("y") == "cat").write_parquet("rows.parquet")
    assert (
        "give it as --tags" in run("audit rows.parquet --score p0 --label y --slice topic").stderr
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "with --score, or its classes' with --class-score"),
        (FLAGS[:1], "once for each class"),
        (FLAGS[:2], "unknown class: '>=3'; give each class"),
        (["--class-score=p0"], "write NAME=COL"),
        ([*FLAGS, "--class-score=cat=g"], "given twice"),
        ([*FLAGS, "--score=p0"], "--score is for binary models"),
    ],
)
def test_flags_that_make_no_model_are_refused(run, flags, message):
    FRAME.write_parquet("rows.parquet")
    done = run("audit rows.parquet --label y", *flags)
    assert done.exit_code == 2 and message in " ".join(done.stderr.split())
