"""Curves and tables, point for point."""

import warnings
from math import inf

import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import polars_binmetrics as binm
from tests.expressions import oracles
from tests.expressions.calls import SCALARS, assert_same, close, of_kind, points, scalars
from tests.expressions.frames import WHOLE_WEIGHTS, arrays, frames, sample

SCORE = binm.score("score")
WEIGHT = st.sampled_from(["w", None])
STRATEGY = st.sampled_from(["uniform", "quantile"])


def counted_rows(frame, weight):
    rows = arrays(frame, weight)
    assume(len(rows[0]) > 0)
    return rows


def listed(values):
    return close([None if np.isnan(value) else value for value in values])


@given(frames(), WEIGHT)
def test_roc_curve(frame, weight):
    y, score, w = counted_rows(frame, weight)
    with warnings.catch_warnings(action="ignore"):
        fpr, tpr, cuts = sk.roc_curve(y, score, sample_weight=w, drop_intermediate=False)
    found = points(frame, SCORE.roc_curve("y", weight=weight))
    assert found.row(0, named=True) == {"threshold": inf, "fpr": 0, "tpr": 0}
    right = {"threshold": list(cuts[1:]), "fpr": listed(fpr[1:]), "tpr": listed(tpr[1:])}
    assert found[1:].to_dict(as_series=False) == right
    if len(set(y)) == 2:
        area = frame.select(SCORE.roc_auc("y", weight=weight)).item()
        assert sk.auc(found["fpr"], found["tpr"]) == close(area)


@given(frames(), WEIGHT)
def test_pr_curve(frame, weight):
    y, score, w = counted_rows(frame, weight)
    with warnings.catch_warnings(action="ignore"):
        precision, recall, cuts = sk.precision_recall_curve(y, score, sample_weight=w)
    assert points(frame, SCORE.pr_curve("y", weight=weight)).to_dict(as_series=False) == {
        "threshold": list(cuts[::-1]),
        "recall": listed(recall[-2::-1]) if y.any() else [None] * len(cuts),
        "precision": listed(precision[-2::-1]),
    }


@given(frames(), WEIGHT, st.integers(2, 12))
def test_max_points_keeps_true_points_and_both_ends(frame, weight, limit):
    counted_rows(frame, weight)
    for method in (SCORE.roc_curve, SCORE.pr_curve, SCORE.threshold_table):
        whole = points(frame, method("y", weight=weight)).rows()
        kept = points(frame, method("y", weight=weight, max_points=limit)).rows()
        assert kept == [point for point in whole if point in kept]
        assert (kept[0], kept[-1]) == (whole[0], whole[-1])
        assert kept == whole if len(whole) <= limit else len(kept) <= limit


def test_max_points_keeps_the_shape_for_a_rare_class():
    rng = np.random.default_rng(0)
    y = rng.random(20_000) < 0.005
    frame = pl.DataFrame({"score": rng.normal(3 * y), "y": y})
    found = points(frame, SCORE.roc_curve("y", max_points=50))
    assert sk.auc(found["fpr"], found["tpr"]) == close(
        frame.select(SCORE.roc_auc("y")).item(), 2e-3
    )


@given(
    frames(), WEIGHT, st.none() | st.lists(st.integers(-1, 11).map(lambda t: t / 10), min_size=1)
)
def test_threshold_table_counts(frame, weight, thresholds):
    y, score, w = counted_rows(frame, weight)
    found = points(frame, SCORE.threshold_table("y", thresholds=thresholds, weight=weight))
    cuts = sorted(set(score if thresholds is None else thresholds), reverse=True)
    assert found.columns == ["threshold", "tp", "fp", "fn", "tn"]
    assert found.rows() == close([(cut, *oracles.cells(y, score >= cut, w)) for cut in cuts])


def test_threshold_table_metrics_equal_the_scalars():
    frame, keys, cuts = sample(), of_kind("threshold", "label"), [2, 0.75, 0.3, 0]
    keys.remove("net_benefit")  # It refuses a threshold of 2, and has a test of its own.
    wanted = [binm.metric(key, **SCALARS[key][1]) for key in keys]
    weight = pl.col("w") / 7
    found = points(frame, SCORE.threshold_table("y", wanted, thresholds=cuts, weight=weight))
    right = [scalars(frame, keys, threshold=cut, weight=weight) for cut in cuts]
    assert found.select(keys).to_dicts() == close(right)


def test_max_points_thins_given_thresholds():
    table = SCORE.threshold_table("y", thresholds=range(9), max_points=3)
    assert points(sample(), table)["threshold"].to_list() == [8, 4, 0]


@given(frames(WHOLE_WEIGHTS), WEIGHT, st.integers(1, 12), STRATEGY)
def test_calibration_curve(frame, weight, bins, strategy):
    right = oracles.calibration_bins(*counted_rows(frame, weight), bins, strategy)
    found = points(frame, SCORE.calibration_curve("y", bins=bins, strategy=strategy, weight=weight))
    assert found.columns == ["low", "high", "n", "mean_score", "positive_rate"]
    assert found.rows() == close(right)


@pytest.mark.parametrize("strategy", ["uniform", "quantile"])
@pytest.mark.parametrize("bins", [3, 10, 100])
def test_calibration_curve_equals_scikit_learn(bins, strategy):
    # Every hundredth occurs, so that scores sit on all the edges.
    frame = sample(998).with_columns(score=pl.int_range(pl.len()) * 37 % 101 / 100)
    rate, mean = calibration_curve(frame["y"], frame["score"], n_bins=bins, strategy=strategy)
    found = points(frame, SCORE.calibration_curve("y", bins=bins, strategy=strategy))
    assert found["mean_score"].to_list() == listed(mean)
    assert found["positive_rate"].to_list() == listed(rate)


@settings(max_examples=10)
@given(frames(), st.integers(1, 12))
def test_quantile_bins_of_fractional_weights_hold_their_scores(frame, bins):
    y, score, w = counted_rows(frame, "w")
    options = {"bins": bins, "strategy": "quantile", "weight": "w"}
    found = points(frame, SCORE.calibration_curve("y", **options))
    assert [found["n"].sum(), found["n"].dot(found["positive_rate"])] == close([w.sum(), w @ y])
    assert (found["low"] - 1e-9 <= found["mean_score"]).all()
    assert (found["mean_score"] <= found["high"] + 1e-9).all()
    gaps = (found["mean_score"] - found["positive_rate"]).abs()
    assert frame.select(SCORE.ece("y", **options)).item() == close(found["n"].dot(gaps) / w.sum())
    assert found["low"][0] == close(score.min())


@given(frames(WHOLE_WEIGHTS), WEIGHT, st.integers(1, 12))
def test_gains_table(frame, weight, bins):
    y, score, w = counted_rows(frame, weight)
    descending = np.sort(np.repeat(score, w.astype(int)))[::-1]
    right = [
        {
            "fraction": step / bins,
            "threshold": descending[(step * len(descending) - 1) // bins],
            **{
                name: oracles.expected(f"{name}_at_top", y, score, w, fraction=step / bins)
                for name in ("precision", "recall", "lift")
            },
        }
        for step in range(1, bins + 1)
    ]
    found = points(frame, SCORE.gains_table("y", bins=bins, weight=weight))
    assert found.columns == list(right[0])
    assert found.to_dicts() == close(right)


def test_gains_table_cuts_survive_the_rounding_of_weights():
    frame = sample(100).with_columns(score=pl.int_range(pl.len()))
    plain, weighted = (points(frame, SCORE.gains_table("y", weight=w)) for w in (None, 0.1))
    assert_same(weighted, plain)
