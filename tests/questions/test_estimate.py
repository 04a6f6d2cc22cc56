import numpy as np
import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import polars_binmetrics as binm
from tests.questions.samples import WEEKLY, weeks

EARLY = {**WEEKLY, "reference": (0, 6)}
week = pl.col("week")


def blind_in_one_segment(seed, rows, share):
    """Simulate scores that are true probabilities, but for the segment where they are noise."""
    random = np.random.default_rng(seed)
    is_blind, x = random.random(rows) < share, 1.5 * random.normal(size=rows) - 1
    y = random.random(rows) < np.where(is_blind, 0.3, expit(x))
    return pl.DataFrame({"is_blind": is_blind, "p": expit(x), "y": y})


def test_the_estimate_is_the_metric_of_rows_weighted_by_the_correction():
    reference, rows = blind_in_one_segment(0, 8000, 0.2), blind_in_one_segment(1, 3000, 0.7)
    found = binm.estimate(rows.drop("y"), "p", "y", reference=reference, features=["is_blind"])
    assert found.columns == [
        *("slice_by", "slice", "model", "metric", "n", "n_positive", "n_missing", "too_small"),
        *("value", "ci_low", "ci_high", "reference_value", "realized", "unfamiliar", "verdict"),
    ]
    assert found["metric"].equals(binm.evaluate(rows, "p", "y")["metric"])
    assert found.select("n", "n_positive", "realized").unique().rows() == [(3000, None, None)]
    fix = binm.recalibrate(reference, "p", "y", features=["is_blind"])
    q, auc = rows.select(fix.expr()).to_series().to_numpy(), found.row(0, named=True)
    stacked = [1] * 3000 + [0] * 3000, np.tile(rows["p"], 2)
    assert auc["value"] == pytest.approx(roc_auc_score(*stacked, sample_weight=[*q, *1 - q]))
    assert auc["reference_value"] == pytest.approx(roc_auc_score(reference["y"], reference["p"]))
    assert auc["ci_low"] < roc_auc_score(rows["y"], rows["p"]) < auc["ci_high"]
    assert auc["verdict"] == "worse"


def test_intervals_hold_what_the_labels_show():
    metrics = ["roc_auc", "average_precision", "fpr", "log_loss", "calibration_slope"]
    found = pl.concat(
        binm.estimate(
            weeks(seed, 16_000, 20), "p", "y", metrics=metrics, reference=(0, 5), **WEEKLY
        )
        for seed in range(3)
    ).filter(pl.col("period") >= 5)
    assert 0.9 <= found.select(pl.col("realized").is_between("ci_low", "ci_high").mean()).item() < 1
    assert (found["verdict"] != "inconclusive").sum() <= 1


def test_labels_outside_the_reference_only_show_in_realized_and_as_a_surprise():
    frame, options = weeks(rows=12_000, count=9), {"metrics": ["roc_auc"], **EARLY}
    flipped = frame.with_columns(y=pl.when(week == 8).then(~pl.col("y")).otherwise("y"))
    plain, surprised, unlabelled = (
        binm.estimate(rows, "p", "y", features=["segment"], **options)
        for rows in (frame, flipped, frame.with_columns(y=pl.when(week < 6).then("y")))
    )
    for other in (surprised, unlabelled):
        assert_frame_equal(other.drop("realized", "verdict"), plain.drop("realized", "verdict"))
    assert surprised["verdict"].to_list() == ["reference"] * 6 + ["inconclusive"] * 2 + ["surprise"]
    assert surprised["realized"][8] == pytest.approx(1 - plain["realized"][8])
    assert unlabelled["realized"].null_count() == 3
    drawn = vl_convert.vegalite_to_svg(binm.plot.over_time(surprised).to_json())
    assert drawn.count('aria-roledescription="point"') == 2 * 9 and "surprise" in drawn


def test_late_labels_are_not_realized_and_selected_ones_are_no_surprise():
    frame, options = weeks(rows=24_000, count=8), {"metrics": ["prevalence"], **EARLY}
    late = frame.with_columns(y=pl.when((week < 7) | pl.col("y")).then("y"))
    with pytest.warns(UserWarning, match=r"\(7\) is pending"):
        assert binm.estimate(late, "p", "y", **options)["realized"][7] is None
    approved = frame.with_columns(y=pl.when((week < 6) | (pl.col("p") < 0.5)).then("y"))
    last = binm.estimate(approved, "p", "y", min_labelled=0, **options).row(7, named=True)
    assert last["realized"] < last["ci_low"] and last["verdict"] == "inconclusive"


def test_unfamiliar_rows_are_counted_and_widen_the_interval():
    frame = weeks(rows=6000)
    reference, options = frame.filter(week < 20), {"features": ["segment"], "metrics": ["brier"]}
    rows = frame.filter(week >= 20).with_columns(pl.col("p").clip(0.05, 0.9))
    plain = binm.estimate(rows, "p", "y", reference=reference, **options)
    with pytest.warns(UserWarning, match="outside all that the reference held"):
        new = rows.with_columns(pl.col("segment").replace("a", "new"))
        found = binm.estimate(new, "p", "y", reference=reference, **options)
    assert (plain["unfamiliar"][0], found["unfamiliar"][0]) == (0, (rows["segment"] == "a").mean())
    assert (found["ci_high"] - found["ci_low"])[0] > 2 * (plain["ci_high"] - plain["ci_low"])[0]


@pytest.mark.parametrize(
    "options",
    [
        {"weight": "w", "weight_kind": "sampling"},
        {"cluster_by": pl.row_index() // 3},
        {"threshold": pl.col("w") / 6},
    ],
)
def test_every_kind_of_metric_with_the_shared_options(options):
    metrics = ["recall", "ks", binm.metric("recall_at_fpr", fpr=0.2), "observed_expected_ratio"]
    frame = weeks(rows=8000, count=8).with_columns(q=pl.col("p") ** 2)
    found = binm.estimate(
        frame, ["p", "q"], "y", metrics=metrics, slices=[pl.col("w") > 1], **EARLY, **options
    ).filter(pl.col("period") >= 6)
    assert set(found.filter(metric="ks")["verdict"]) == {"not tested"}
    tested = found.filter(pl.col("metric") != "ks")
    error = (tested["realized"] - tested["value"]).abs() / (tested["ci_high"] - tested["ci_low"])
    assert error.null_count() == 0 and 0.05 < error.mean() < 0.4


def test_a_reference_without_labels_is_refused():
    frame = weeks(rows=500)
    with pytest.raises(ValueError, match="too few rows to recalibrate p"):
        binm.estimate(frame, "p", "y", reference=frame.with_columns(y=None))


def test_a_text_file_whose_labels_are_all_empty(tmp_path):
    loans = binm.demo_data(4000).select("forest", "y")
    new = loans.tail(1000).with_columns(forest=pl.when(pl.row_index() % 2 == 0).then("forest"))
    new.with_columns(y=None, site=1).write_csv(path := tmp_path / "new.csv")
    with pytest.warns(UserWarning, match="50.1% of the rows have no score"):
        found = binm.estimate(path, "forest", "y", reference=loans.head(3000), metrics=["brier"])
    assert found["n", "realized"].row(0) == (new["forest"].count(), None)


def test_a_mean_over_small_groups_is_refused():
    loans, by_amount = binm.demo_data(1000), binm.metric("group_auc", by="amount")
    with pytest.raises(ValueError, match="group_auc cannot be estimated"):
        binm.estimate(loans, "boosted", "y", reference=loans, metrics=[by_amount])
