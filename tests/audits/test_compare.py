import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_binmetrics as binm
from tests.audits.samples import (
    EVERY_METRIC,
    UNTESTED,
    WEIGHTINGS,
    by_metric,
    in_slice,
    on_rows,
    predictions,
    rows_of,
)

FRAME = predictions()
SHARED = FRAME.drop_nulls(["new", "old"])


def overall(metric, frame=FRAME, **options):
    found = binm.compare(frame, "new", "y", baseline="old", metrics=[metric], **options)
    return found.row(0, named=True)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_every_metric_is_compared_on_the_shared_rows(weighting):
    options = {"metrics": EVERY_METRIC, "slices": ["g"], "resamples": 40, **weighting}
    result = binm.compare(FRAME, "new", "y", baseline="old", **options)
    found, rows = rows_of(result, "b"), in_slice(SHARED, "b")
    for column, score in (("value", "new"), ("baseline_value", "old")):
        expected = on_rows(rows, score, EVERY_METRIC, weighting.get("weight"))
        assert by_metric(found, column) == pytest.approx(expected)
    untested = pl.col("metric").is_in(UNTESTED)
    assert set(result.filter(untested)["verdict"]) == {"not tested"}
    sound = pl.col("difference").is_between(pl.col("ci_low"), pl.col("ci_high"))
    sound &= pl.col("p_adjusted").is_between(pl.col("p_value"), 1)
    assert result.filter(~untested).select(sound.all(ignore_nulls=False)).item()


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_auc_is_delongs_paired_test(weighting):
    expected = FRAME.select(binm.score("new").compare_auc("y", baseline="old", **weighting)).item()
    auc, gini = overall("roc_auc", **weighting), overall("gini", **weighting)
    for name in ("difference", "ci_low", "ci_high"):
        assert (auc[name], gini[name]) == pytest.approx((expected[name], 2 * expected[name]))
    assert (auc["p_value"], gini["p_value"]) == pytest.approx((expected["p_value"],) * 2)


def test_a_mean_loss_gets_the_paired_t_test():
    expected = stats.ttest_rel(*((SHARED[score] - SHARED["y"]) ** 2 for score in ("new", "old")))
    found = overall("brier")
    assert found["p_value"] == pytest.approx(expected.pvalue)
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(expected.confidence_interval())
    assert (found["n"], found["n_missing"]) == (SHARED.height, FRAME.height - SHARED.height)
    assert found["verdict"] == "better"


def test_recall_gets_mcnemars_test_at_each_models_threshold():
    positives = SHARED.filter(y=1)
    new, old = (positives["new"] >= 0.6).to_numpy(), (positives["old"] >= 0.5).to_numpy()
    found = overall("recall", threshold={"new": 0.6, "old": 0.5})
    expected = stats.binomtest(int((new & ~old).sum()), int((new != old).sum()))
    assert found["p_value"] == pytest.approx(expected.pvalue)
    large_sample = stats.ttest_rel(new * 1.0, old * 1.0).confidence_interval()
    assert (found["ci_low"], found["ci_high"]) == pytest.approx(large_sample, abs=0.003)


@pytest.mark.parametrize("metric", ["roc_auc", "accuracy", "log_loss"])
def test_weights_in_closed_form_tests(metric):
    def run(frame, **options):
        return binm.compare(frame, "new", "y", baseline="old", metrics=[metric], **options)

    repeated = FRAME[np.repeat(np.arange(FRAME.height), FRAME["copies"])]
    assert_frame_equal(run(FRAME, weight="copies", weight_kind="frequency"), run(repeated))
    assert_frame_equal(run(FRAME, weight=250.0, weight_kind="sampling"), run(FRAME))


def test_the_bootstrap_is_paired():
    resampled, exact = overall(binm.metric("partial_auc", max_fpr=1)), overall("roc_auc")
    assert resampled["ci_low"] == pytest.approx(exact["ci_low"], abs=0.003)
    assert 0 < resampled["p_value"] < 1e-6
    error_rate = overall(binm.metric("expected_cost", cost_fp=1, cost_fn=1))
    assert error_rate["ci_low"] == pytest.approx(-overall("accuracy")["ci_high"], abs=0.003)


def test_a_copy_of_the_baseline_is_inconclusive():
    frame = FRAME.with_columns(new="old")
    result = binm.compare(frame, "new", "y", baseline="old", slices=["h"], resamples=20)
    assert set(result.select("difference", "verdict").rows()) == {(0.0, "inconclusive")}


def test_columns_and_the_baseline_among_the_scores():
    result = binm.compare(FRAME, cs.by_name("old", "new"), "y", baseline="old", metrics=["fpr"])
    assert result["model"].to_list() == ["new"]
    assert result.columns[8:] == [
        *("value", "baseline_value", "difference", "ci_low", "ci_high"),
        *("p_value", "p_adjusted", "verdict"),
    ]


def test_a_baseline_of_logits_is_compared_on_ranking_only():
    result = binm.compare(FRAME, "new", "y", baseline=pl.col("old") * 9 - 4, resamples=20)
    assert result["metric"].to_list() == ["roc_auc", "average_precision"]


def test_small_slices_get_no_p_value():
    found = overall("roc_auc", FRAME.head(15))
    assert (found["p_value"], found["p_adjusted"], found["verdict"]) == (None, None, "too small")


@pytest.mark.parametrize(("metric", "width"), [("brier", 1), ("f1", 1), ("mcc", 2), ("gini", 2)])
def test_bounds_are_possible_differences(metric, width):
    scores = {"new": [1.0] * 11 + [0.0] * 13, "old": [0.0] * 12 + [1.0] * 12}
    found = overall(metric, pl.DataFrame({"y": [1] * 12 + [0] * 12, **scores}))
    assert max(abs(found["ci_low"]), abs(found["ci_high"])) == width
