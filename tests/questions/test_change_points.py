import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import polars_binmetrics as binm
from tests.questions.samples import WEEKLY, copies, weeks, with_noise

week = pl.col("week")


def shifts(frame, **options):
    return binm.change_points(frame, "p", "y", **WEEKLY, **options)


def test_a_segment_that_turns_to_noise_gets_one_row():
    frame = with_noise(weeks(), (week >= 20) & (pl.col("segment") == "b"))
    found = shifts(frame, slices=["segment"])
    assert found.columns[8:] == [
        *("too_small", "period", "value", "reference_value", "difference", "p_adjusted", "verdict")
    ]
    expected = [("overall", 20, "worse"), ("segment=b", 20, "worse")]
    assert found.select("slice", "period", "verdict").rows() == expected
    after, before = (frame.filter(side, segment="b") for side in (week >= 20, week < 20))
    assert found["n"][1] == after.height
    assert found["value"][1] == pytest.approx(roc_auc_score(after["y"], after["p"]))
    assert found["reference_value"][1] == pytest.approx(roc_auc_score(before["y"], before["p"]))
    assert shifts(weeks(), slices=["segment"]).schema == found.schema


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss", "recall", "mcc", "average_precision"])
def test_a_dip_has_two_shifts(metric):
    frame = with_noise(weeks(rows=12_000), week.is_between(12, 17))
    found = shifts(frame, metric=metric, resamples=50)
    assert found.select("period", "verdict").rows() == [(12, "worse"), (18, "better")]
    assert found["reference_value"][1] == pytest.approx(found["value"][0])


def test_one_bad_period_does_not_last_and_hides_no_shift():
    assert shifts(with_noise(weeks(), week == 9)).is_empty()
    frame = with_noise(weeks(), (week == 9) | ((week >= 20) & (pl.col("segment") == "b")))
    assert shifts(frame)["period"].to_list() == [20]


def test_a_shift_whose_first_period_overshoots_is_one_shift():
    frame = with_noise(weeks(), (week >= 20) & (pl.col("segment") == "b"))
    frame = frame.with_columns(p=pl.when(week == 20).then(1 - pl.col("p")).otherwise("p"))
    assert shifts(frame)["period"].to_list() == [20]


def test_a_segment_between_two_shifts_is_corrected_for_every_pair_of_splits():
    frame = with_noise(weeks(rows=6000), week.is_between(12, 17))
    era = ((week >= 12).cast(pl.Int8) + (week >= 18)).alias("era")
    gap = binm.gaps(frame, "p", "y", slices=[era], reference={"era": 0}, metrics="roc_auc")
    assert shifts(frame)["p_adjusted"][0] / gap["p_value"][0] == pytest.approx(30 * 29 / 2)


def test_a_shift_must_reach_min_difference():
    frame = with_noise(weeks(), (week >= 20) & (pl.col("segment") == "b"))
    assert shifts(frame, min_difference=0.15).is_empty()


def test_few_audits_of_a_perfect_model_hold_a_row():
    assert sum(shifts(weeks(seed, 6000), slices=["segment"]).height > 0 for seed in range(15)) <= 1


def test_frequency_weights_are_copies_and_clusters_are_not():
    frame = with_noise(weeks(rows=6000), week >= 20)
    assert_frame_equal(shifts(frame, weight="w", weight_kind="frequency"), shifts(copies(frame)))
    repeated = copies(weeks(rows=1500, count=5).with_row_index("user").with_columns(w=20))
    assert shifts(repeated, slices=["segment"]).height > 0
    assert shifts(repeated, slices=["segment"], cluster_by="user").is_empty()


def test_gaps_in_time_and_in_labels_do_not_move_a_shift():
    frame = with_noise(weeks(), week >= 20).filter(~week.is_between(17, 20))
    frame = frame.with_columns(
        y=pl.when(week < 28).then("y"), week=pl.when(pl.row_index() > 4).then(week)
    )
    with pytest.warns(UserWarning, match="5 rows have a null time|2 periods .* are pending"):
        assert shifts(frame)["period"].to_list() == [21]


def test_a_fall_to_constant_scores():
    frame = weeks(rows=6000).with_columns(p=pl.when(week < 20).then("p").otherwise(0.3))
    assert shifts(frame).select("period", "value").rows() == [(20, 0.5)]


def test_an_empty_result_says_when_nothing_was_searched():
    with pytest.warns(UserWarning, match="too few periods"):
        assert shifts(weeks(rows=500, count=1)).is_empty()
    with pytest.raises(ValueError, match="cannot be tested"):
        shifts(weeks(rows=500), metric="ks")


def test_elo_forecasts_fell_off_in_the_late_1970s(reference_data):
    games = pl.read_csv(reference_data / "nfl_elo.csv", infer_schema_length=None)
    games = games.filter(pl.col("result1") != 0.5)
    last = binm.change_points(games, "elo_prob1", "result1", time="season", every=1)[-1]
    assert 1976 <= last["period"].item() <= 1980 and last["verdict"].item() == "worse"
    assert last["value"].item() == pytest.approx(0.68, abs=0.005)
