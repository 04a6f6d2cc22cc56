"""A sum that NumPy computes from an aggregation's lists agrees with Polars' own."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._engines import memory, sums
from tests.expressions.calls import SCALARS, first_line
from tests.expressions.frames import awkward, sample
from tests.expressions.test_plans import SUMMED

METRICS = [binm.metric(n, alias=key, **o) for key, (n, o) in SCALARS.items() if key in SUMMED]
ROWS = awkward(300).with_columns(cut=pl.when(pl.col("other") > 0.1).then("other"))
INPUTS = {
    "plain": {},
    "weighted": {"weight": "w"},
    "Float32": {"score": pl.col("score").cast(pl.Float32) * 0.9, "threshold": 0.45},
    "Float16": {"score": pl.col("score").cast(pl.Float16), "weight": 0.5},
    "Float16, between two": {
        "score": pl.col("score").cast(pl.Float16),
        "threshold": 0.5 + 2**-12 + 2**-40,
    },
    "Decimal": {"score": pl.col("score").cast(pl.Decimal(9, 4))},
    "Boolean": {"score": pl.col("score") > 0.4, "label": pl.col("y") == 1},
    "a threshold column": {"threshold": "cut", "weight": "w"},
    "a named class": {"label": pl.col("y").cast(pl.String), "pos_label": "0"},
}


def by_group(rows, metrics, score="score", label="y", **options):
    together = binm.score(score).metrics(label, metrics, **options).alias("metrics")
    return rows.lazy().group_by("g").agg(together).sort("g").unnest("metrics")


@pytest.mark.parametrize("inputs", INPUTS.values(), ids=INPUTS)
def test_every_summed_metric_is_the_same_beside_a_sort(block_rows, inputs):
    listed = by_group(ROWS, ["roc_auc", *METRICS], **inputs)
    assert ".sum()" not in listed.explain()
    native = by_group(ROWS, METRICS, **inputs).collect()
    assert_frame_equal(listed.collect().drop("roc_auc"), native, rel_tol=1e-12, abs_tol=1e-12)


@pytest.mark.parametrize("slices", [[], ["g"], ["g", "cut"]], ids=str)
@pytest.mark.parametrize("weight", [None, "w"])
def test_an_audits_sums_are_the_same_from_lists_and_in_blocks(monkeypatch, slices, weight):
    options = {"slices": slices, "weight": weight}
    whole = binm.evaluate(ROWS, "score", "y", metrics=METRICS, **options)
    monkeypatch.setattr(sums, "_BLOCK_ROWS", 70)
    monkeypatch.setattr(sums, "_BLOCK_FLOATS", 0)
    monkeypatch.setattr(sums, "_SLICINGS_AT_ONCE", 2)
    monkeypatch.setattr(memory, "_BATCH_ROWS", 110)
    found = binm.evaluate(ROWS, "score", "y", metrics=["roc_auc", *METRICS], **options)
    assert_frame_equal(found.filter(pl.col("metric") != "roc_auc"), whole, rel_tol=1e-12)


@pytest.mark.parametrize("dtype", [pl.Int8, pl.Int64, pl.Float64, pl.Int128])
def test_lists_raise_the_error_that_a_stream_does(dtype):
    row = pl.int_range(pl.len())
    faults = {
        "y": pl.when(row == 9).then(2).otherwise("y").cast(dtype),
        "score": pl.when(row == 5).then(1.5).otherwise("score"),
        "w": pl.when(row == 7).then(-1.0).otherwise("w"),
    }
    while faults:
        # Of faults in several groups, any may be met first.
        rows = sample(groups=1).with_columns(**faults)
        listed, native = (by_group(rows, m, weight="w") for m in (["ks", "brier"], ["brier"]))
        assert first_line(listed.collect) == first_line(native.collect)
        faults.pop(next(iter(faults)))


def test_a_bad_value_in_a_row_with_a_null_is_no_error():
    rows = pl.DataFrame({"score": [0.9, 0.1, float("nan"), None], "y": [1, 0, None, 7], "g": 0})
    found = by_group(rows, ["roc_auc", "accuracy"]).collect()
    assert found.row(0) == (0, 1.0, 1.0)
