"""A bad value fails the query, and the first line names the column, the cause and the remedy."""

from functools import partial
from math import inf, nan

import polars as pl
import pytest

from tests.expressions.calls import (
    BINARY,
    ENGINES,
    ORDER_ONLY,
    ROUTES,
    assert_same,
    call,
    calls,
    first_line,
    of_kind,
)
from tests.expressions.frames import sample

FRAME = sample(30).cast({"y": pl.Float64})
SPOILT = pl.int_range(pl.len()) % 7 == 3

BAD_VALUES = [
    ("score", nan, "score 'score' contains NaN", "fill_nan(None)"),
    ("y", nan, "label 'y' contains NaN", "fill_nan(None)"),
    ("y", -1, "label 'y' has values other than 0 and 1", "pos_label"),
    ("w", nan, "weight 'w' contains NaN", "fill_nan(None)"),
    ("w", -9, "weight 'w' has negative values", "filter them out"),
    ("w", inf, "weight 'w' has infinite values", "filter them out"),
]
EACH_BAD_VALUE = pytest.mark.parametrize(
    ("column", "value", "cause", "remedy"), BAD_VALUES, ids=[f"{c}={v}" for c, v, *_ in BAD_VALUES]
)
AT_DEFAULT_THRESHOLD = [*of_kind("threshold"), "confusion_matrix", "recall_ci", "metrics"]
AT_DEFAULT_THRESHOLD.remove("net_benefit")  # It needs probabilities at any threshold.
OF_PROBABILITIES = [
    *of_kind("probability"),
    *("keras_auc", "keras_pr", "calibration_curve", "quantile_curve", "brier_ci"),
    *("net_benefit", "edged_curve", "decision_curve", "short_decision_curve"),
    *("slope_ci", "ratio_ci"),
]


def spoilt(column, value):
    return FRAME.with_columns(pl.when(SPOILT).then(value).otherwise(column).alias(column))


def assert_fails(query, cause, remedy):
    for engine in ENGINES:
        line = first_line(partial(query.collect, engine=engine))
        assert f"binm: {cause}" in line
        assert remedy in line


@EACH_BAD_VALUE
def test_every_method_refuses(column, value, cause, remedy):
    rows, weight = spoilt(column, value).lazy(), "w" if column == "w" else None
    for key in BINARY:
        expr = call(key, weight=weight)
        assert_fails(rows.select(expr), cause, remedy)
        if key in ROUTES:
            assert_fails(rows.group_by("g").agg(expr), cause, remedy)


@pytest.mark.parametrize("key", ROUTES)
def test_windows_refuse(key):
    rows, expr = spoilt("score", nan).with_row_index().lazy(), call(key, weight="w")
    for query in (rows.select(expr.over("g")), rows.rolling("index", period="5i").agg(expr)):
        assert_fails(query, "score 'score' contains NaN", "fill_nan(None)")


@pytest.mark.parametrize(
    ("key", "field"),
    [
        ("metrics", "mcc"),
        ("metrics", "roc_auc"),
        ("confusion_matrix", "tn"),
        ("auc_ci", "se"),
        ("best_threshold", "tp"),
        ("compare_auc", "p_value"),
    ],
)
def test_using_one_field_keeps_the_checks(key, field):
    rows = spoilt("y", 2).lazy()
    for query in (
        rows.select(call(key).struct.field(field)),
        rows.group_by("g").agg(call(key).struct.field(field)),
        rows.group_by("g").agg(call(key)).unnest(key).select(field),
    ):
        assert_fails(query, "label 'y' has values other than 0 and 1", "pos_label")


@pytest.mark.parametrize("value", [-1e-9, inf])
def test_scores_outside_the_unit_interval(value):
    rows, cause = spoilt("score", value).lazy(), "score 'score' has values outside [0, 1]"
    for key in AT_DEFAULT_THRESHOLD:
        assert_fails(rows.select(call(key)), cause, "pass threshold")
    for key in OF_PROBABILITIES:
        assert_fails(rows.group_by("g").agg(call(key)), cause, "sigmoid")


def test_other_methods_take_any_score():
    keys = [key for key in BINARY if key not in AT_DEFAULT_THRESHOLD + OF_PROBABILITIES]
    logits = FRAME.with_columns(pl.col("score") * 8 - 4)
    assert_same(logits.select(calls(keys)).select(ORDER_ONLY), FRAME.select(calls(ORDER_ONLY)))
    assert_same(logits.select(call("mcc", threshold=0)), FRAME.select(call("mcc")))


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Int64, pl.Decimal(6, 3)], ids=str)
@pytest.mark.parametrize("key", ["mcc", "confusion_matrix", "recall_ci", "metrics"])
def test_nan_in_a_threshold_column(key, dtype):
    query = spoilt("other", nan).cast({"score": dtype}).lazy().select(call(key, threshold="other"))
    assert_fails(query, "threshold 'other' contains NaN", "fill_nan(None)")


def test_nan_in_the_baseline():
    query = spoilt("other", nan).lazy().group_by("g").agg(call("compare_auc"))
    assert_fails(query, "score 'other' contains NaN", "fill_nan(None)")


def test_a_nan_label_is_not_just_another_negative():
    query = spoilt("y", nan).lazy().select(call("roc_auc", pos_label=1))
    assert_fails(query, "label 'y' contains NaN", "fill_nan(None)")


def test_weights_whose_sum_would_overflow():
    query = spoilt("w", 1e308).lazy().select(call("specificity", weight="w"))
    assert_fails(query, "weight 'w' has infinite values, or values above 1e+300", "fix those rows")


def test_a_group_with_no_value_is_still_checked():
    rows = pl.LazyFrame({"score": [nan], "other": [0.5], "y": [0]})
    for key in ROUTES:
        assert_fails(rows.select(call(key)), "score 'score' contains NaN", "fix those rows")


@EACH_BAD_VALUE
def test_rows_left_out_for_a_null_may_hold_anything(column, value, cause, remedy):
    gap = "score" if column != "score" else "y"
    frame, everything = spoilt(column, value), calls(weight="w")
    masked = frame.with_columns(pl.when(~SPOILT).then(gap))
    assert_same(masked.select(everything), frame.filter(~SPOILT).select(everything))
