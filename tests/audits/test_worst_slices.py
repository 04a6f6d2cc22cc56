import datetime as dt

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from tests.audits.samples import EVERY_METRIC, NAMES, UNTESTED, planted

FRAME = planted()
WEAK = (pl.col("a") == 1) & (pl.col("b") == 2)


def blinded(frame, where):
    return frame.with_columns(s=pl.when(where).then(pl.col("s").reverse()).otherwise("s"))


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "mcc", "recall", "log_loss"])
def test_the_planted_slice_is_found_without_its_parents_and_children(metric):
    options = {"features": ["a", "b", "x"], "depth": 3, "resamples": 100}
    found = binm.worst_slices(FRAME, "s", "y", metric=metric, **options)
    assert found.select("slice", "verdict").rows() == [("a=1, b=2", "worse")]


def test_a_finding_is_its_row_in_gaps():
    found = binm.worst_slices(FRAME, "s", "y", features=["a", "b"])
    everything = binm.gaps(FRAME, "s", "y", slices=["a", "b"], depth=2, metrics=["roc_auc"])
    assert_frame_equal(found, everything.filter(slice="a=1, b=2"))


def test_separate_faults_are_listed_strongest_first_up_to_top():
    frame = blinded(FRAME, pl.col("b") == 5)
    found = binm.worst_slices(frame, "s", "y", features=["a", "b"])
    assert found["slice"].to_list() == ["b=5", "a=1, b=2"]
    assert_frame_equal(
        binm.worst_slices(frame, "s", "y", features=["a", "b"], top=1), found.head(1)
    )


def test_nothing_wrong_gives_an_empty_frame_with_the_same_columns():
    found = binm.worst_slices(FRAME.filter(~WEAK), "s", "y", features=["a", "b"])
    assert found.is_empty()
    assert found.schema == binm.worst_slices(FRAME, "s", "y", features=["a", "b"]).schema


def test_numbers_and_dates_are_cut_at_quartiles():
    frame = FRAME.filter(~WEAK).head(20_000).with_columns(x=pl.int_range(pl.len()) % 100 / 4)
    frame = frame.with_columns(day=pl.lit(dt.date(2025, 1, 1)) + pl.duration(days=pl.col("x") * 4))
    frame = blinded(frame, pl.col("x") > 18.5)
    for feature, name in (("x", "x=(18.5, inf)"), ("day", "day=(2025-03-16, inf)")):
        found = binm.worst_slices(frame, "s", "y", features=[feature])
        assert found.select("slice", "n").rows() == [(name, 5000)]


@pytest.mark.parametrize(("value", "name"), [(None, "null"), (np.nan, "NaN")])
def test_missing_numbers_are_a_slice(value, name):
    frame = FRAME.with_columns(x=pl.when(WEAK).then(value).otherwise("x"))
    assert binm.worst_slices(frame, "s", "y", features=["x"])["slice"].to_list() == [f"x={name}"]


def test_a_number_that_is_mostly_its_maximum_is_still_cut():
    frame = FRAME.with_columns(x=pl.when(WEAK).then(pl.int_range(pl.len()) % 50).otherwise(99))
    found = binm.worst_slices(frame, "s", "y", features=["x"])
    assert found["slice"].to_list() == ["x=(-inf, 49]"]


def test_a_selector_of_features_skips_score_and_label_and_models_are_searched_apart():
    frame = FRAME.with_columns(sound=pl.col("y") + pl.col("x").reverse())
    found = binm.worst_slices(frame, ["sound", "s"], "y", features=cs.all())
    assert found.select("model", "slice").rows() == [("s", "a=1, b=2")]


@pytest.mark.parametrize("kind", ["frequency", "sampling"])
def test_every_testable_metric_can_be_searched(kind):
    metrics = [m for m, name in zip(EVERY_METRIC, NAMES, strict=True) if name not in UNTESTED]
    frame = FRAME.head(12_000).with_columns(weak=WEAK, w=pl.col("b") % 2 + 1)
    options = {"weight": "w", "weight_kind": kind, "resamples": 40}
    with pytest.warns(UserWarning, match="no slice's group_auc of 's' could be tested"):
        found = binm.worst_slices(frame, "s", "y", features=["weak"], metrics=metrics, **options)
    flagged = found.filter(slice="weak=true")["metric"]
    assert {"roc_auc", "pr_auc", "f_beta", "d2_brier", "brier", "lift_at_top"} <= set(flagged)
    assert set(found["verdict"]) <= {"worse", "different"}
    assert found["p_value"].is_sorted()


def test_rows_of_weight_zero_do_not_move_the_quartiles():
    frame = blinded(FRAME, pl.col("x") > 1.2).with_columns(w=(pl.col("x") > 0).cast(pl.Int8))
    weighted = binm.worst_slices(
        frame, "s", "y", features=["x"], weight="w", weight_kind="frequency"
    )
    assert weighted.height == 1
    assert_frame_equal(weighted, binm.worst_slices(frame.filter(w=1), "s", "y", features=["x"]))


@pytest.mark.parametrize("name", ["", "^x$", "value"])
def test_a_cut_feature_may_be_called_anything(name):
    frame = blinded(FRAME, pl.col("x") > 0.7).rename({"x": name})
    found = binm.worst_slices(frame, "s", "y", features=[[name, "a"], name], top=1)
    assert found["slice_by"].to_list() == [name]
