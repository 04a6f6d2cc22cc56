"""Scores that are missing, stuck, on another scale or the wrong way round."""

import polars as pl
import pytest

import polars_binmetrics as binm
from benchmarks import diagnosis_worlds as worlds

P, IS_HIT = pl.col("p"), (pl.col("region") == 1) & (pl.col("week") >= 15)
OPTIONS = {"slices": ["region", "channel"], "time": "week", "every": 1}


@pytest.fixture(scope="module")
def healthy():
    return worlds.planted(0, [], rows=15_000).frame()


@pytest.mark.parametrize(
    ("served", "metric", "flag"),
    [
        (pl.when(pl.col("age") == 0).then(P), "missing_rate", P.is_null()),
        (pl.lit(-1.0), "out_of_range_rate", P < 0),
        (100 * P, "out_of_range_rate", P > 1.001),
        (pl.lit(0.3), "stuck_rate", P == 0.3),
    ],
)
def test_a_defect_has_its_share_of_rows_before_and_since(healthy, served, metric, flag):
    frame = healthy.with_columns(p=pl.when(IS_HIT).then(served).otherwise(P))
    (fault,) = binm.diagnose(frame, "p", "y", min_harm=0, **OPTIONS).to_dicts()
    named = fault["kind"], fault["slice"], fault["period"], fault["metric"]
    assert named == ("data", "region=1", 15, metric)
    rows = frame.filter(pl.sql_expr(fault["where"]))
    assert rows.height == fault["n"] + fault["n_missing"] == frame.filter(IS_HIT).height
    share = rows.select(flag.mean()).item()
    assert (fault["value"], fault["reference_value"]) == pytest.approx((share, 0))
    assert 0 < fault["harm"] < 1


def test_an_auc_beside_rescaled_scores_is_that_of_the_scores_as_given(healthy):
    is_blind = pl.col("region") == 3
    blind = pl.when(is_blind).then(P.shuffle(0).over(is_blind)).otherwise(P)
    frame = healthy.with_columns(p=pl.when(IS_HIT).then(100 * P).otherwise(blind))
    (fault,) = binm.diagnose(frame, "p", "y", **OPTIONS).filter(kind="ranking").to_dicts()
    gaps = binm.gaps(frame, "p", "y", slices=["region"], metrics="roc_auc").filter(slice="region=3")
    assert fault["reference_value"] == pytest.approx(gaps["reference_value"].item())


def test_probabilities_divided_by_a_hundred_are_on_another_scale(healthy):
    frame = healthy.with_columns(p=pl.when(IS_HIT).then(P / 100).otherwise(P))
    found = binm.diagnose(frame, "p", "y", **OPTIONS)
    assert found.select("kind", "slice", "period").rows() == [("data", "region=1", 15)]


def test_a_few_scores_far_outside_are_clipped_with_a_warning(healthy):
    frame = healthy.with_columns(p=pl.when(pl.int_range(pl.len()) < 5).then(3.0).otherwise(P / 2))
    with pytest.warns(UserWarning, match=r"under 0.1% of the scores of p lie outside \[0, 1\]"):
        assert binm.diagnose(frame, "p", "y")["kind"].to_list() == ["calibration"]


def test_scores_that_are_mostly_missing_everywhere_get_a_warning(healthy):
    frame = healthy.with_columns(pl.when(pl.int_range(pl.len()) % 10 == 0).then(P))
    with pytest.warns(UserWarning, match="missing in 90% of the rows"):
        assert binm.diagnose(frame, "p", "y", **OPTIONS).is_empty()


def test_the_other_faults_of_inverted_scores_are_those_of_the_reversed_ones(healthy):
    frame = healthy.with_columns(p=1 - pl.when(pl.col("region") == 2).then(P / 3).otherwise(P))
    first, second = binm.diagnose(frame, "p", "y", slices=["region"]).to_dicts()
    assert "wrong way round" in first["summary"]
    assert first["value"] == pytest.approx(frame.select(P.binm.roc_auc("y")).item())
    assert second["summary"].startswith("p, reversed, is scoring too low in region=2")
    ratio = frame.filter(region=2).select((1 - P).binm.observed_expected_ratio("y")).item()
    assert second["value"] == pytest.approx(ratio)


def test_small_probabilities_in_reverse_order_are_not_taken_for_the_other_class(healthy):
    frame = healthy.with_columns(p=(1 - P) / 10)
    with pytest.warns(UserWarning, match="was not tested"):
        (summary,) = binm.diagnose(frame, "p", "y")["summary"]
    assert "wrong way round" in summary


def test_a_grave_fault_that_has_passed_gets_a_warning(healthy):
    frame = healthy.with_columns(p=pl.when(pl.col("week") < 20).then(P / 3).otherwise(P))
    with pytest.warns(UserWarning, match="from week 0 until week 20.*has passed"):
        assert binm.diagnose(frame, "p", "y", **OPTIONS).is_empty()
