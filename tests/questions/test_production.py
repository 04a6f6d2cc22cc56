"""The audits over time on late labels, uneven weeks, reruns and scores that fail."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from benchmarks.monitoring_error_rates import change_points, diagnose, monitor, production
from polars_binmetrics._inference.heterogeneity import Heterogeneity
from tests.questions.samples import FINDINGS, WEEKLY, weeks, with_noise

EARLY = {**WEEKLY, "reference": (0, 8)}
RATIO = "observed_expected_ratio"
week = pl.col("week")


def simulated(seed=0, **shape):
    return production(np.random.default_rng(seed), **shape)


@pytest.mark.parametrize("audit", [monitor, change_points, diagnose])
def test_late_labels_are_no_fault_unless_they_are_tested(audit):
    frame = simulated(rows=4000, count=14, late=True)
    with pytest.warns(UserWarning, match=r"to 13\) are pending, and not tested on labels"):
        assert not audit(frame)
    assert audit(frame, min_labelled=0)


def test_pending_periods_keep_their_values_and_their_tests_of_the_scores():
    frame = weeks(rows=9000, count=10).with_columns(y=pl.when((week < 8) | pl.col("y")).then("y"))
    with pytest.warns(UserWarning, match="pending"):
        last = binm.monitor(frame, "p", "y", metrics=[RATIO, "psi"], **EARLY).filter(period=9)
    assert last.select("verdict", pl.col("value", "p_value").is_null()).rows() == [
        ("pending", False, True),
        ("inconclusive", False, False),
    ]


def test_min_labelled_sets_the_share():
    frame = weeks(rows=9000, count=10)
    frame = frame.with_columns(y=pl.when(pl.row_index() % 10 >= 2 * (week - 7)).then("y"))
    with pytest.warns(UserWarning, match=r"1 period of 'week' \(9\) is pending.*70% are due"):
        found = binm.monitor(frame, "p", "y", metrics=RATIO, min_labelled=0.7, **EARLY)
    assert found["verdict"][-2:].to_list() == ["inconclusive", "pending"]
    with pytest.raises(ValueError, match="min_labelled"):
        binm.monitor(frame, "p", "y", min_labelled=70, **EARLY)


@pytest.mark.parametrize("varies", [0, 0.1])
def test_labels_that_are_always_missing_in_part_are_not_late(varies):
    frame, random = weeks(), np.random.default_rng(0)
    share = (0.5 + varies * random.uniform(-1, 1, 30))[frame["week"].to_numpy()]
    frame = frame.with_columns(y=pl.when(pl.Series(random.random(frame.height) < share)).then("y"))
    assert "pending" not in binm.monitor(frame, "p", "y", metrics=RATIO, **EARLY)["verdict"]


def test_a_fault_that_runs_into_pending_periods_is_still_lasting():
    frame = simulated(rows=1500, count=30, step=0.9, late=True)
    with pytest.warns(UserWarning, match="pending"):
        found = binm.diagnose(frame, "p", "y", **WEEKLY)
    assert found.select("kind", "period").rows() == [("change", 21)]


def test_the_variance_between_periods_is_found_beside_a_step():
    random, count = np.random.default_rng(0), 2000
    value = 0.2 * random.normal(size=count) + 0.1 * random.normal(size=count)
    value[count // 2 :] += 20
    found = Heterogeneity.of(value, np.full(count, 0.01), np.ones(count), np.array([0, count]))
    assert np.sqrt(found.variance) == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("audit", [monitor, change_points, diagnose])
def test_uneven_weeks_are_no_fault_but_a_step_among_them_is(audit):
    assert sum(audit(simulated(seed, rows=1500, shock=0.15)) for seed in range(10)) <= 2
    assert audit(simulated(rows=1500, shock=0.15, step=0.9))


def test_a_horizon_counts_the_tests_of_all_runs():
    frame = with_noise(weeks(rows=9000, count=10), week == 9)
    found = binm.monitor(frame, "p", "y", metrics=["roc_auc", RATIO], horizon=52, **EARLY)
    tested = found.drop_nulls("p_value")
    expected = (tested["p_value"] * 2 * (52 - 8)).clip(upper_bound=1)
    assert tested["p_adjusted"].to_list() == pytest.approx(expected.to_list())
    once, often = (binm.change_points(frame, "p", "y", horizon=h, **WEEKLY) for h in (None, 52))
    assert often["p_adjusted"][0] / once["p_adjusted"][0] == pytest.approx(52 * 51 / 2 / 9)
    with pytest.warns(UserWarning, match="10 periods, which is past the horizon of 9"):
        binm.monitor(frame, "p", horizon=9, **EARLY)


def test_days_as_clusters_in_weeks_get_a_warning_that_names_them():
    frame = weeks(rows=6000).with_columns(day=7 * week + pl.row_index() % 7)
    with pytest.warns(UserWarning, match="need 10 clusters.*cluster_by gives at most 7"):
        binm.monitor(frame, "p", "y", cluster_by="day", **EARLY)
    with pytest.warns(UserWarning, match="no change in roc_auc of 'p' could be tested.*at most 4"):
        binm.change_points(frame, "p", "y", cluster_by="segment", **WEEKLY)


@pytest.mark.parametrize(
    "audit",
    [
        lambda rows: binm.worst_slices(rows.head(30), "p", "y", features=["segment"]),
        lambda rows: binm.compare(rows, "p", "y", baseline="p", metrics=["log_loss"]),
        lambda rows: binm.gaps(rows.with_columns(p=0.0), "p", "y", slices="segment", metrics=RATIO),
        lambda rows: binm.monitor(rows.with_columns(p=0.0), "p", "y", metrics=RATIO, **EARLY),
    ],
)
def test_a_table_without_any_test_says_so(audit):
    with pytest.warns(UserWarning, match="could be tested, so nothing was cleared"):
        audit(weeks(rows=3000))


def test_scores_that_go_missing_are_a_metric_or_a_warning():
    frame = weeks(rows=6000, count=10)
    frame = frame.with_columns(p=pl.when((week < 9) | (pl.row_index() % 10 == 0)).then("p"))
    with pytest.warns(UserWarning, match="without a score 'p' rose from 0% .* period of 9"):
        binm.monitor(frame, "p", "y", **EARLY)
    last, rows = binm.monitor(frame, "p", metrics="missing_rate", **EARLY)[-1], frame.filter(week=9)
    assert last.select("n", "value", "verdict").row(0) == (
        rows.height,
        pytest.approx(rows["p"].is_null().mean()),
        "worse",
    )


def test_positives_where_none_were_expected_are_a_finding():
    frame = weeks(rows=6000, count=10).with_columns(p=pl.when(week < 9).then("p").otherwise(0.0))
    last = binm.monitor(frame, "p", "y", metrics=RATIO, **EARLY).row(-1, named=True)
    assert (last["value"], last["p_value"], last["verdict"]) == (None, 0, "different")
    gaps = binm.gaps(frame, "p", "y", slices=[week == 9], metrics=RATIO)
    assert gaps["verdict"].to_list() == ["different"] * 2


def test_a_frame_or_path_is_the_reference_that_its_rows_would_be(tmp_path):
    frame, options = with_noise(weeks(rows=6000, count=4), week == 3), {"slices": ["segment"]}
    expected = binm.monitor(frame, "p", "y", reference=(0, 2), **WEEKLY, **options)
    early, late = frame.filter(week < 2).drop("week"), frame.filter(week >= 2)
    early = early.cast({"segment": pl.Categorical, "y": pl.Int8}).select(reversed(early.columns))
    early.write_parquet(path := tmp_path / "early.parquet")
    for reference in (early, path, [str(path)]):
        found = binm.monitor(late, "p", "y", reference=reference, **WEEKLY, **options)
        assert_frame_equal(found, expected.filter(pl.col("period") >= 2))
    timeless = binm.monitor(late.filter(week=3), "p", "y", reference=early, **options)
    assert_frame_equal(
        timeless.drop("p_adjusted"), expected.filter(period=3).drop("period", "p_adjusted")
    )
    assert timeless["verdict"].is_in(FINDINGS).any()


@pytest.mark.parametrize(
    ("reference", "complaint"),
    [
        (lambda rows: rows.drop("y"), "reference: missing columns: 'y'"),
        (lambda rows: rows.clear(), "the reference holds no rows"),
        (lambda rows: rows.with_columns(segment=1), "dtype String in the frame, but Int32 in the"),
        (lambda rows: (0, 2), "needs time and every"),
        (lambda rows: 5, "a frame or a path"),
    ],
)
def test_a_bad_reference_is_named(reference, complaint):
    rows = weeks(rows=500)
    with pytest.raises((ValueError, TypeError), match=complaint):
        binm.monitor(rows, "p", "y", slices=["segment"], reference=reference(rows))


def test_a_change_names_the_input_that_drifted_with_it():
    random, size = np.random.default_rng(0), 30_000
    frame = pl.DataFrame({"amount": random.lognormal(size=size), "other": random.random(size)})
    frame = frame.with_columns(week=pl.row_index() // 1500)
    truth = 1 / (1 + 3 / pl.col("amount"))
    frame = frame.with_columns(y=truth > random.random(size))
    frame = frame.with_columns(pl.col("amount") * pl.when(week >= 14).then(3).otherwise(1))
    found = binm.diagnose(frame, truth.alias("p"), "y", features=["other", "amount"], **WEEKLY)
    assert found.select("kind", "period").rows() == [("change", 14)]
    assert "the input amount drifted in these rows" in found["summary"][0]
    alone = binm.diagnose(frame, truth.alias("p"), "y", features=["other"], **WEEKLY)
    assert "drifted" not in alone["summary"][0]


def test_a_fault_that_comes_and_goes_is_not_the_ordinary_spread():
    is_broken = (pl.col("week") >= 8) & (pl.col("week") % 2 == 0)
    frame = simulated().with_columns(
        p=pl.when(is_broken).then(pl.col("p").shuffle(0)).otherwise("p")
    )
    options = {"metrics": ["roc_auc"], **WEEKLY}
    found = binm.monitor(frame, "p", "y", reference=(0, 8), **options)
    assert found.filter(verdict="worse")["period"].to_list() == list(range(8, 26, 2))
    with pytest.warns(UserWarning, match="differs widely from period to period"):
        binm.change_points(frame, "p", "y", **options)


def test_late_labels_in_one_small_slice_get_a_warning():
    is_small = pl.row_index() % 125 == 0
    is_late = is_small & (pl.col("week") == 25) & ~pl.col("y")
    frame = simulated(rows=8000).with_columns(small=is_small, y=pl.when(~is_late).then("y"))
    with pytest.warns(UserWarning, match="without a label in small=true rose"):
        binm.monitor(frame, "p", "y", reference=(0, 8), slices=["small"], **WEEKLY)


@pytest.mark.parametrize("broken", [pl.lit(0.0), pl.col("p") * 100])
def test_broken_scores_are_a_fault_before_their_labels_arrive(broken):
    is_new = pl.col("week") >= 24
    frame = simulated(rows=500).with_columns(
        p=pl.when(is_new).then(broken).otherwise("p"), y=pl.when(~is_new).then("y")
    )
    with pytest.warns(UserWarning, match="pending"):
        found = binm.diagnose(frame, "p", "y", **WEEKLY)
    assert found["kind", "period"].rows() == [("data", 24)]
    assert "(1,000 rows)" in found["summary"][0]


def test_a_diagnosis_warns_of_a_spread_that_would_hide_a_change():
    with pytest.warns(UserWarning, match="differs widely from period to period"):
        binm.diagnose(simulated(rows=1000, shock=0.6), "p", "y", **WEEKLY)
