"""Bad options are refused when the expression is built, and bad dtypes when it is planned."""

import re
from datetime import UTC, date, datetime
from math import inf, nan

import polars as pl
import polars.selectors as cs
import pytest

import polars_binmetrics as binm
from tests.expressions.calls import BINARY, call, of_kind
from tests.expressions.frames import sample

SCORE = binm.score("score")
FRAME = sample(10).with_columns(text=pl.lit("a"))


def refused(error, text):
    return pytest.raises(error, match=f"^binm: .*{re.escape(text)}")


def plan(expr, frame=FRAME):
    return frame.lazy().select(expr).collect_schema()


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"label": 1}, TypeError, "label must be a column name or an expression"),
        ({"label": pl.Series([1])}, TypeError, "label must be a column name or an expression"),
        ({"label": pl.col("y", "g")}, ValueError, "label must be one column"),
        ({"label": "^y.*$"}, ValueError, "label must be one column"),
        ({"weight": cs.float()}, ValueError, "weight must be one column"),
        ({"weight": -1}, ValueError, "weight must lie in [0, inf)"),
        ({"weight": nan}, ValueError, "weight must lie in [0, inf)"),
        ({"weight": inf}, ValueError, "weight must lie in [0, inf)"),
        ({"weight": [1, 2]}, TypeError, "weight must be a number"),
        ({"weight": "text"}, TypeError, "weight 'text' has dtype String"),
        ({"score": "text"}, TypeError, "score 'text' has dtype String"),
        ({"score": pl.concat_list("score")}, TypeError, "score 'score' has dtype List"),
        ({"score": "y"}, ValueError, "the score is the label column 'y'"),
        ({"score": pl.col("y").alias("z")}, ValueError, "the score is the label column 'y'"),
        ({"score": cs.integer()}, ValueError, "the score is the label column 'y'"),
        ({"label": "text"}, TypeError, "name it with pos_label"),
        ({"pos_label": "1"}, TypeError, "pass a value of the label's type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_method_checks_the_shared_arguments(arguments, error, text):
    for key in BINARY:
        with refused(error, text):
            plan(call(key, **arguments))


@pytest.mark.parametrize(
    ("threshold", "error", "text"),
    [
        (nan, ValueError, "must not be NaN"),
        ([0.5], TypeError, "must be a number"),
        (pl.all(), ValueError, "threshold must be one column"),
        ("text", TypeError, "threshold 'text' has dtype String"),
    ],
    ids=str,
)
def test_every_threshold_is_checked(threshold, error, text):
    for key in [*of_kind("threshold"), "confusion_matrix", "metrics", "recall_ci"]:
        with refused(error, text):
            plan(call(key, threshold=threshold))


@pytest.mark.parametrize(
    ("label", "pos_label", "error", "text"),
    [
        (pl.Series(["a"], dtype=pl.Enum(["a", "b"])), "c", ValueError, "choose from ['a', 'b']"),
        (pl.Series(["1"]), 1, TypeError, "has dtype String"),
        (pl.Series([1]), 0.5, ValueError, "cannot occur"),
        (pl.Series([1], dtype=pl.UInt8), -1, ValueError, "cannot occur"),
        (pl.Series([True]), 2, ValueError, "cannot occur"),
        (pl.Series([1.0]), nan, ValueError, "cannot occur"),
        (pl.Series([date(2025, 1, 1)]), "2025-01-01", TypeError, "has dtype Date"),
        (pl.Series([datetime(2025, 1, 1, tzinfo=UTC)]), datetime(2025, 1, 1), TypeError, "zone"),
        (pl.Series([datetime(2025, 1, 1)]), datetime(2025, 1, 1, tzinfo=UTC), TypeError, "zone"),
        (pl.Series([[1]]), [1], TypeError, "has dtype List"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_pos_label_that_no_label_could_equal(label, pos_label, error, text):
    with refused(error, text):
        plan(SCORE.roc_auc("y", pos_label=pos_label), pl.DataFrame({"score": [0.5], "y": label}))


def _each(methods, *cases):
    return [(method, *case) for method in methods.split() for case in cases]


@pytest.mark.parametrize(
    ("method", "options", "error", "text"),
    [
        ("f_beta", {"beta": 0}, ValueError, "beta must lie in"),
        ("f_beta", {"beta": "2"}, TypeError, "beta must be a number"),
        ("expected_cost", {"cost_fp": -1, "cost_fn": 1}, ValueError, "cost_fp must lie in"),
        ("expected_cost", {"cost_fp": 1, "cost_fn": inf}, ValueError, "cost_fn must lie in"),
        ("partial_auc", {"max_fpr": 0}, ValueError, "max_fpr must lie in (0, 1]"),
        ("partial_auc", {"max_fpr": 0.2, "min_fpr": 0.2}, ValueError, "min_fpr must lie in"),
        ("partial_auc", {"max_fpr": 0.2, "standardize": "no"}, TypeError, "True or False"),
        ("keras_auc", {"curve": "roc"}, ValueError, "curve must be one of 'ROC', 'PR'"),
        ("keras_auc", {"num_thresholds": 1}, ValueError, "at least 2"),
        *_each(
            "precision_at_top recall_at_top lift_at_top",
            ({}, ValueError, "exactly one of k and fraction"),
            ({"k": 1, "fraction": 0.1}, ValueError, "exactly one of k and fraction"),
            ({"k": 0}, ValueError, "k must lie in"),
            ({"fraction": 10}, ValueError, "fraction must lie in (0, 1]"),
        ),
        *_each("log_loss multiclass_log_loss", ({"eps": 0.5}, ValueError, "eps must lie in")),
        *_each(
            "ece calibration_curve gains_table",
            ({"bins": 0}, ValueError, "bins must be at least 1"),
            ({"bins": 10**9}, ValueError, "bins must be at most"),
            ({"bins": 2.5}, TypeError, "bins must be a whole number"),
            ({"bins": True}, TypeError, "bins must be a whole number"),
        ),
        *_each("ece calibration_curve", ({"strategy": "equal"}, ValueError, "strategy must be")),
        *_each("roc_curve pr_curve threshold_table", ({"max_points": 1}, ValueError, "at least 2")),
        *_each(
            "multiclass_accuracy multiclass_log_loss",
            ({"classes": "abc"}, TypeError, "list of labels in order"),
            ({"classes": {"a", "b"}}, TypeError, "list of labels in order"),
            ({"classes": ["a", "a"]}, ValueError, "two or more distinct"),
        ),
        ("metrics", {"metrics": []}, ValueError, "metrics is empty"),
        ("metrics", {"metrics": [1]}, TypeError, "a name or binm.metric"),
        ("metrics", {"metrics": ["f1", binm.metric("ks", alias="f1")]}, ValueError, "duplicate"),
        ("metrics", {"metrics": ["f_beta"]}, TypeError, "binm.metric('f_beta', beta=...)"),
        ("metrics", {"metrics": ["confusion_matrix"]}, ValueError, ".binm.confusion_matrix()"),
        ("threshold_table", {"metrics": ["roc_auc"]}, ValueError, "not a threshold metric"),
        ("threshold_table", {"metrics": binm.metric("f1", alias="tp")}, ValueError, "duplicate"),
        ("threshold_table", {"thresholds": []}, ValueError, "thresholds is empty"),
        ("threshold_table", {"thresholds": 0.5}, TypeError, "list of numbers"),
        ("threshold_table", {"thresholds": [nan]}, ValueError, "must not be NaN"),
        ("best_threshold", {"metric": "brier"}, ValueError, "not a threshold metric"),
        ("best_threshold", {"metric": "selection_rate"}, ValueError, "no better direction"),
        ("best_threshold", {"metric": binm.metric("f1", threshold=1)}, ValueError, "varies here"),
        ("best_threshold", {"at_least": 0.9}, TypeError, "must map metrics to numbers"),
        ("best_threshold", {"at_most": {"fpr": nan}}, ValueError, "at_most['fpr']"),
        ("best_threshold", {"at_most": {"ks": 1}}, ValueError, "not a threshold metric"),
        ("ci", {"metric": "mcc"}, ValueError, "binm.evaluate"),
        ("ci", {"method": "wilson"}, ValueError, "'logit', 'wald'"),
        ("ci", {"metric": "recall", "method": "wald"}, ValueError, "'wilson'"),
        ("ci", {"confidence": 95}, ValueError, "confidence must lie in (0, 1)"),
        ("ci", {"weight": "w"}, ValueError, "needs weight_kind"),
        ("ci", {"weight": "w", "weight_kind": "survey"}, ValueError, "weight_kind must be"),
        ("compare_auc", {"baseline": "other", "weight": 2}, ValueError, "needs weight_kind"),
        ("compare_auc", {"baseline": "other", "confidence": 1}, ValueError, "confidence must"),
        ("compare_auc", {"baseline": cs.float()}, ValueError, "baseline must be one column"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_are_refused_when_the_expression_is_built(method, options, error, text):
    with refused(error, text):
        getattr(SCORE, method)("y", **options)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("auc", "roc_auc"),
        ("sensitivity", "recall"),
        ("TPR", "recall"),
        ("ppv", "precision"),
        ("f1_score", "f1"),
        ("acuracy", "accuracy"),
    ],
)
def test_an_unknown_name_gets_the_right_one(name, meant):
    with refused(ValueError, f"did you mean '{meant}'"):
        SCORE.metrics("y", [name])


@pytest.mark.parametrize(
    ("name", "options", "error", "text"),
    [
        ("roc_auc", {"threshold": 0.5}, TypeError, "no option 'threshold'"),
        ("ece", {"bin": 5}, TypeError, "its options are bins, strategy"),
        ("ece", {"bins": 0}, ValueError, "bins must be at least 1"),
        ("f1", {"alias": ""}, TypeError, "alias must be a non-empty string"),
    ],
)
def test_metric_checks_its_options(name, options, error, text):
    with refused(error, text):
        binm.metric(name, **options)


def test_score_takes_no_data():
    with refused(TypeError, "column name, expression or selector"):
        binm.score([0.1, 0.9])
