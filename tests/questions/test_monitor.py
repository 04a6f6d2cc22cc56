from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score

import polars_binmetrics as binm
from tests.questions.samples import FINDINGS, WEEKLY, copies, psi, weeks, with_noise

EARLY = {**WEEKLY, "reference": (0, 8)}
week = pl.col("week")


def test_columns_and_default_metrics():
    frame = weeks(rows=3000).with_columns(logit=pl.col("p").log())
    found = binm.monitor(frame, ["p", "logit"], "y", slices=["segment"], resamples=20, **EARLY)
    assert found.columns == [
        *("slice_by", "slice", "keys", "model", "metric", "n", "n_positive", "n_missing"),
        *("too_small", "period", "value", "reference_value", "difference", "ci_low", "ci_high"),
        *("p_value", "p_adjusted", "verdict", "mix_effect"),
    ]
    assert found.select("model", "metric").unique(maintain_order=True).rows() == [
        *(("p", name) for name in ("roc_auc", "psi", "observed_expected_ratio")),
        *(("logit", name) for name in ("roc_auc", "psi")),
    ]
    assert found.height == 5 * 5 * 30
    assert found.filter(slice_by="segment")["mix_effect"].is_null().all()
    unlabelled = binm.monitor(frame.drop("y"), "p", **EARLY)
    assert set(unlabelled["metric"]) == {"psi"} and "mix_effect" not in unlabelled.columns


@pytest.mark.parametrize(
    "options",
    [{}, {"weight": "w", "weight_kind": "sampling"}, {"cluster_by": pl.row_index() % 900}],
)
def test_a_period_is_tested_as_gaps_would(options):
    frame, shared = weeks(rows=6000, count=10), {"metrics": ["roc_auc", "recall"], **options}
    found = binm.monitor(frame, "p", "y", **EARLY, **shared).filter(pl.col("period") >= 8)
    era = pl.when(week >= 8).then(week).otherwise(0).alias("era")
    expected = binm.gaps(frame, "p", "y", slices=[era], reference={"era": 0}, **shared)
    same = [name for name in expected.columns[3:] if name != "ratio"]
    assert_frame_equal(
        found.sort("period", maintain_order=True).select(same), expected.select(same)
    )


def test_only_the_broken_weeks_of_the_broken_segment_are_flagged():
    frame = with_noise(weeks(), (week >= 20) & (pl.col("segment") == "b"))
    found = binm.monitor(frame, "p", "y", slices=["segment"], metrics="roc_auc", **EARLY)
    flagged = found.filter(pl.col("verdict").is_in(FINDINGS), slice_by="segment")
    assert flagged.select("slice", "period").rows() == [("segment=b", w) for w in range(20, 30)]


def test_few_audits_of_a_perfect_model_hold_a_verdict():
    options = {"slices": ["segment"], "metrics": ["roc_auc", "psi"], **EARLY}
    audits = (binm.monitor(weeks(seed, 8000), "p", "y", **options) for seed in range(15))
    assert sum(found["verdict"].is_in(FINDINGS).any() for found in audits) <= 2


def test_a_period_that_straddles_the_reference_keeps_all_its_rows():
    frame = weeks(rows=4000)
    found = binm.monitor(
        frame, "p", "y", time="week", every=10, reference=(3, 12), metrics="roc_auc"
    )
    assert found["verdict"].to_list() == ["reference", "reference", "inconclusive"]
    second, reference = (frame.filter(week.is_between(*ends)) for ends in ((10, 19), (3, 11)))
    assert found["value"][1] == pytest.approx(roc_auc_score(second["y"], second["p"]))
    assert found["reference_value"][1] == pytest.approx(roc_auc_score(*reference["y", "p"]))
    assert found["p_value"].is_null().to_list() == [True, True, False]


def test_mix_effect_is_the_drop_when_only_the_mix_shifts():
    is_weak = pl.col("segment") == "a"
    first = with_noise(weeks(rows=6000, count=1), is_weak)
    second = copies(first.with_columns(w=1 + 3 * is_weak.cast(pl.Int64), week=week + 1))
    frame = pl.concat([first, second, weeks(1, 3000, 1).with_columns(week=week + 2)])
    found = binm.monitor(
        frame, "p", "y", slices=["segment"], metrics=["roc_auc", "psi"], reference=(0, 1), **WEEKLY
    )
    row = found.row(1, named=True)
    assert row["verdict"] == "worse"
    assert row["mix_effect"] == pytest.approx(row["difference"])
    row = found.row(2, named=True)
    before, after = (frame.filter(week=w) for w in (0, 2))
    ratios = {s: (before["segment"] == s).mean() / (after["segment"] == s).mean() for s in "abcd"}
    weight = after["segment"].replace_strict(ratios)
    remixed = roc_auc_score(after["y"], after["p"], sample_weight=weight)
    assert row["mix_effect"] == pytest.approx(row["value"] - remixed)


def test_mix_effect_of_summed_metrics_is_that_of_reweighted_rows():
    frame = weeks(rows=3000, count=2).filter(
        (week == 0) | (pl.col("segment") != "a") | (pl.col("p") > 0.3)
    )
    metrics = ["brier", "mcc", "ece", "observed_expected_ratio"]
    options = {"metrics": metrics, "weight": "w", "weight_kind": "sampling"}
    found = binm.monitor(
        frame, "p", "y", slices="segment", reference=(0, 1), resamples=2, **WEEKLY, **options
    ).filter(slice="overall", period=1)
    before, after = (pl.col("w").filter(week == w).sum().over("segment") for w in (0, 1))
    remixed = frame.with_columns(pl.col("w") * before / after).filter(week=1)
    expected = found["value"] - binm.evaluate(remixed, "p", "y", **options)["value"]
    assert found["mix_effect"].to_list() == pytest.approx(expected.to_list())


def test_mix_effect_is_null_where_a_period_lacks_a_segment():
    frame = weeks(rows=4000, count=3).filter((week < 2) | (pl.col("segment") != "a"))
    found = binm.monitor(
        frame, "p", "y", slices="segment", metrics="brier", reference=(0, 1), **WEEKLY
    )
    assert found["mix_effect"][:3].is_null().to_list() == [False, False, True]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["1", "2"]), pl.Float32])
def test_null_is_a_segment_in_the_mix(dtype):
    frame = weeks(rows=3000, count=3)
    key = pl.col("segment").replace_strict({"a": "1", "b": "2"}, default=None).cast(dtype)
    options = {"metrics": "roc_auc", "reference": (0, 1), **WEEKLY}
    found, expected = (
        binm.monitor(frame, "p", "y", slices=[by], **options)["mix_effect"][:3]
        for by in (key, pl.col("segment").replace("d", "c"))
    )
    assert found.to_list() == pytest.approx(expected.to_list())


def test_unlabelled_periods_keep_their_label_free_metrics():
    frame = weeks(rows=6000).with_columns(y=pl.when(week < 28).then("y"))
    with pytest.warns(UserWarning, match=r"2 periods of 'week' \(from 28 to 29\) are pending"):
        found = binm.monitor(frame, "p", "y", metrics=["roc_auc", "psi", "selection_rate"], **EARLY)
    last, scores = found.filter(period=29), frame.filter(week=29)["p"]
    assert last["verdict"].to_list() == ["pending", "inconclusive", "inconclusive"]
    assert last["n"].to_list() == [0, len(scores), len(scores)]
    expected = psi(scores, frame.filter(week < 8)["p"]), (scores >= 0.5).mean()
    assert last["value"][1:].to_list() == pytest.approx(expected)


def test_psi_needs_size_and_significance():
    frame = weeks(rows=90_000, count=3).with_columns(pl.col("p") + 0.02 * week**3)
    options = {"reference": (0, 1), **WEEKLY}
    found = binm.monitor(frame.with_columns(pl.col("p") - 0.01 * week), "p", **options)
    assert found["verdict"].to_list() == ["reference", "inconclusive", "different"]
    assert found["p_adjusted"][1] < 0.001 and found["value"][1] < 0.1
    assert binm.monitor(frame, "p", min_difference=50, **options)["verdict"][2] == "inconclusive"


@pytest.mark.parametrize(
    ("reference", "later", "before", "after"),
    [
        ([7] * 50, [7] * 20, [0, 50, 0], [0, 20, 0]),
        ([7] * 50, [6] * 5 + [9] * 15, [0, 50, 0], [5, 0, 15]),
        ([0] * 85 + list(range(1, 16)), [-1] * 9 + [0, 1, 99], [0, 85, 5, 10], [9, 1, 1, 1]),
        (list(range(100)), [-5] * 10 + [500] * 20, [10] * 10, [10, *[0] * 8, 20]),
    ],
)
@pytest.mark.parametrize("dtype", [pl.Int16, pl.Float32, pl.Decimal(6, 1)])
def test_psi_bins(reference, later, before, after, dtype):
    frame = pl.DataFrame({"s": reference + later, "week": [0] * len(reference) + [1] * len(later)})
    found = binm.monitor(frame.cast({"s": dtype}), "s", reference=(0, 1), **WEEKLY)
    ours, theirs = ((np.array(c) + 0.5) / (np.array(c) + 0.5).sum() for c in (after, before))
    assert found["value"][1] == pytest.approx(((ours - theirs) * np.log(ours / theirs)).sum())
    assert (found["verdict"][1] == "different") == (later != [7] * 20)


# Copies of random rows do vary more from week to week than their number explains.
@pytest.mark.filterwarnings("ignore:.*differs widely from period to period")
def test_weights():
    frame = weeks(rows=5000, count=10)
    options = {"metrics": ["roc_auc", "psi", "recall"], "slices": ["segment"], **EARLY}
    counted = binm.monitor(frame, "p", "y", weight="w", weight_kind="frequency", **options)
    assert_frame_equal(counted, binm.monitor(copies(frame), "p", "y", **options))
    small, large = (
        binm.monitor(frame, "p", "y", weight=pl.col("w") * k, weight_kind="sampling", **options)
        for k in (0.001, 1000.0)
    )
    assert_frame_equal(small, large)


def test_copies_in_a_cluster_are_no_evidence_of_drift():
    # Five periods are too few for the variance between them to make up for unnamed clusters.
    frame = copies(weeks(rows=500, count=5).with_row_index("user").with_columns(w=10))
    options = {"reference": (0, 2), **WEEKLY}
    assert "different" in binm.monitor(frame, "p", **options)["verdict"]
    assert "different" not in binm.monitor(frame, "p", cluster_by="user", **options)["verdict"]


def hourly(start, hours, zone, unit="us"):
    times = pl.datetime_range(start, start + timedelta(hours=hours - 1), "1h", eager=True)
    times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.cast_time_unit(unit)
    return pl.DataFrame({"t": times, "p": np.arange(hours) % 7})


@pytest.mark.parametrize("unit", ["ms", "us", "ns"])
@pytest.mark.parametrize(
    ("start", "sizes"),
    [(datetime(2025, 3, 28, 23), [24, 23, 24]), (datetime(2025, 10, 24, 22), [24, 25, 24])],
)
def test_days_follow_the_local_clock(start, sizes, unit):
    frame = hourly(start, sum(sizes), "Europe/Berlin", unit)
    first = frame["t"][0]
    for low in (first.date(), first.date().isoformat(), first, first.astimezone(UTC)):
        reference = low, first.date() + timedelta(days=1)
        found = binm.monitor(frame, "p", time="t", every="1d", reference=reference)
        assert found["n"].to_list() == sizes
        assert found["verdict"].to_list() == ["reference", "inconclusive", "inconclusive"]
        assert found["period"].dtype == frame["t"].dtype and found["period"][0] == first
    hours = binm.monitor(frame, "p", time="t", every="1h", reference=reference)
    assert hours["n"].to_list() == [1] * sum(sizes)


def test_a_day_whose_midnight_was_skipped():
    frame = hourly(datetime(2018, 11, 3, 3), 71, "America/Sao_Paulo")
    found = binm.monitor(frame, "p", time="t", every="1d", reference=("2018-11-03", "2018-11-04"))
    assert found["n"].to_list() == [24, 23, 24]
    assert found["verdict"].to_list() == ["reference", "inconclusive", "inconclusive"]


def test_empty_periods_have_rows_and_null_times_a_warning():
    days = [date(2025, 1, 31)] * 20 + [date(2025, 4, 2)] * 15 + [None] * 3
    frame = pl.DataFrame({"day": days, "p": range(38)})
    with pytest.warns(UserWarning, match="3 rows have a null time 'day'"):
        found = binm.monitor(
            frame, "p", time="day", every="1mo", reference=(date.min, "2025-02-01")
        )
    assert found["period"].to_list() == [date(2025, month, 1) for month in (1, 2, 3, 4)]
    assert found["n"].to_list() == [20, 0, 0, 15]
    assert found["verdict"].to_list() == ["reference", "too small", "too small", "different"]


def test_a_selector_skips_the_time_and_text_files_have_times(tmp_path):
    frame = weeks(rows=900).select("week", "p").cast({"week": pl.UInt8})
    found = binm.monitor(frame, cs.numeric(), **EARLY)
    assert set(found["model"]) == {"p"} and found["period"].dtype == pl.UInt8
    frame.write_csv(tmp_path / "a.csv")
    assert_frame_equal(binm.monitor(tmp_path / "a.csv", "p", **EARLY), found, check_dtypes=False)
    frame.with_columns(week.cast(pl.Int32).cast(pl.Date)).write_csv(tmp_path / "b.csv")
    days = {"time": week.str.to_date(), "every": "1d", "reference": ("1970-01-01", "1970-01-09")}
    assert binm.monitor(tmp_path / "b.csv", "p", **days)["n"].equals(found["n"])


DAILY = {"time": "day", "every": "1d", "reference": ("1970-01-01", "1970-01-09")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": (50, 60)}, "reference holds no rows.*from 0 to 29"),
        ({"reference": (50, 60), "label": "y", "metrics": "recall"}, "reference holds no rows"),
        ({"reference": (5, 5)}, "is empty"),
        ({"reference": 5}, "must be a pair"),
        ({"reference": ("a", "b")}, "pass whole numbers"),
        ({"every": "1w"}, "must be a whole number"),
        ({"every": 0}, "at least 1"),
        ({"time": "p"}, "pass a Date, Datetime or integer"),
        ({"time": "wek"}, "wek"),
        ({"time": week * 10**6}, "over 100,000 periods"),
        ({"time": pl.when(False).then(week)}, "null in every row"),
        ({"metrics": "roc_auc"}, "needs a label"),
        ({"metrics": ["psi", "psi"]}, "duplicate"),
        ({"weight": "w"}, "weight_kind"),
        ({**DAILY, "every": 7}, "must be a duration"),
        ({**DAILY, "every": "weekly"}, "must be a duration"),
        ({**DAILY, "every": "6h"}, "days or longer"),
        ({**DAILY, "every": "1mo1d"}, "gives no periods"),
        ({**DAILY, "reference": (0, 8)}, "pass dates"),
        ({**DAILY, "reference": ("1970-01-01T00:00Z", "1971-01-01")}, "no time zone"),
    ],
)
def test_bad_input(options, message):
    frame = weeks(rows=300).with_columns(day=week.cast(pl.Date))
    with pytest.raises((ValueError, TypeError), match=f"binm: .*{message}"):
        binm.monitor(frame, "p", **{**EARLY, **options})


@pytest.mark.parametrize("rows", [week == 0, week < 8, week == 20])
def test_nan_scores_are_refused(rows):
    frame = weeks(rows=300).with_columns(p=pl.when(rows).then(float("nan")).otherwise("p"))
    with pytest.raises(pl.exceptions.InvalidOperationError, match="contains NaN"):
        binm.monitor(frame, "p", **EARLY)
