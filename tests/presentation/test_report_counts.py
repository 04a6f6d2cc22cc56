"""The counts behind the report's curves are exact, and the same on every engine."""

from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import polars_binmetrics as binm
from polars_binmetrics._report import curves
from tests.presentation.pages import charts, close_to, data, text

BOOSTED = pl.col("boosted")
SCORES = {
    "tied": BOOSTED.round(1).cast(pl.Float32),
    "decimal": BOOSTED.cast(pl.Decimal(9, 3)),
    "huge": (BOOSTED * 500).cast(pl.Int64) + 2**60,
    "endless": pl.when(BOOSTED > 0.9).then(np.inf).otherwise(BOOSTED.log()),
    "forest": pl.col("forest"),
}


def selected(sheet: dict, cuts: int, group: int = 0) -> dict:
    """The true and false positives at each cut."""
    return {
        cell: np.reshape(sheet[name], (-1, cuts + 1))[group, ::-1].cumsum()[-2::-1]
        for cell, name in (("tp", "positives"), ("fp", "negatives"))
    }


def test_counts_and_bins_equal_the_expressions(loans, monkeypatch):
    monkeypatch.setattr(curves, "_MOST_FINE_CURVES", 0)
    frame = loans.head(3000).with_columns(**SCORES, w=pl.col("amount") / 7)
    options = {"weight": "w", "weight_kind": "sampling"}
    page = data(binm.report(frame, list(SCORES), "y", slices=["channel"], **options))
    group = page["curves"]["slices"].index(page["table"]["names"].index("channel=web"))
    for name, found in zip(SCORES, page["curves"]["models"], strict=True):
        score, cuts = binm.score(name), np.array([Decimal(cut) for cut in found["cuts"]])
        for rows, sheet, own, at in (
            (frame, found["overall"], cuts, 0),
            (frame.filter(channel="web"), found["slices"], cuts[found["sliceCuts"]], group),
        ):
            table = rows.select(score.threshold_table("y", thresholds=own, weight="w")).item()
            for cell, counts in selected(sheet, len(own), at).items():
                assert counts[::-1] == pytest.approx(table.struct[cell].to_list(), rel=1e-8), name
            if name in ("huge", "endless"):
                assert sheet["bins"] is None
                continue
            curve = rows.select(score.calibration_curve("y", weight="w")).item().struct.unnest()
            bins = pl.DataFrame(sheet["bins"], strict=False).slice(10 * at, 10).drop_nulls("mean")
            expected = curve["n", "mean_score", "positive_rate"].to_numpy()
            assert bins["weight_sum", "mean", "rate"].to_numpy() == pytest.approx(
                expected, rel=1e-4
            )
    assert {f"{tenth / 10:g}" for tenth in range(11)} <= {*page["curves"]["models"][0]["cuts"]}


def test_a_memory_limit_changes_nothing_but_what_it_names(monkeypatch):
    monkeypatch.setattr("polars_binmetrics._engines.budget._MIN_BATCH_ROWS", 3000)
    frame = binm.demo_data(6000).sort("region")
    options = {"slices": ["region"], "time": "date", "every": "1q", "protected": "channel"}
    whole = binm.report(frame, "forest", "y", metrics=["recall"], **options)
    options |= {"memory_limit": "1MB", "metrics": ["calibration_slope", "average_precision"]}
    partitions = binm.report(frame, "forest", "y", **options)
    left_out = text(partitions, "diagnosis")
    assert "Calibration slope was left out: it needs a regression" in left_out
    assert "The interval of average precision was left out: it needs a bootstrap" in left_out
    found = data(partitions)
    assert found["table"]["metrics"].pop()["key"] == "average_precision"
    assert found == close_to(data(whole))
    assert "Recalibrating these rows would cut" in text(whole, "diagnosis")
    assert left_out.split("Left out")[0] == text(whole, "diagnosis").split("Left out")[0]
    assert text(partitions, "verdict", "impact", "gaps") == text(whole, "verdict", "impact", "gaps")


def test_slices_of_tags_have_their_own_rows_and_shift_no_fault(loans):
    linear, is_west = pl.col("linear"), pl.col("region") == "west"
    tags = pl.when(pl.col("amount") > 9000).then(pl.concat_list("channel", pl.lit("large")))
    frame = loans.head(4000).with_columns(linear / (1 + 3 * is_west), topic=tags)
    page = data(binm.report(frame, "linear", "y", slices=[binm.tags("topic"), "region"]))
    names, (fault,) = page["table"]["names"], page["faults"]
    assert names[fault["slice"]] == fault["sides"][0]["name"] == "region=west"
    sizes = np.reshape(page["curves"]["models"][0]["slices"]["bins"]["weight_sum"], (-1, 10))
    assert sizes.sum(axis=1).tolist() == [page["table"]["n"][at] for at in page["curves"]["slices"]]
    assert page["table"]["n"][names.index("topic has large")] == frame["topic"].count()


def test_low_scores_get_bins_of_their_own_range(loans):
    found = data(binm.report(loans.head(2000), BOOSTED / 25, "y"))["curves"]["models"][0]
    assert found["edges"] == pytest.approx(np.arange(1, 10) * 0.005)
    assert sum(found["overall"]["bins"]["weight_sum"]) == 2000


def test_a_change_of_slope_in_partitions_is_drawn_before_and_since(loans):
    linear, is_late = pl.col("linear"), pl.col("date").dt.month() > 6
    odds = (linear / (1 - linear)) ** 3 * 12
    score = pl.when(is_late).then(odds / (1 + odds)).otherwise(linear).alias("s")
    page = data(binm.report(loans, score, "y", time="date", every="1q", memory_limit="50MB"))
    (fault,) = page["faults"]
    assert [line["label"] for line in fault["chart"]["lines"]] == ["s since", "s before"]
    sizes = [sum(region["bins"]["weight_sum"]) for region in page["curves"]["regions"]]
    assert sizes == [loans.filter(is_late).height, loans.filter(~is_late).height]


def test_a_change_in_calibration_error_is_drawn_before_and_since(loans):
    linear, is_late = pl.col("linear"), pl.col("date").dt.month() > 6
    is_certain = is_late & ~linear.is_between(0.07, 0.6)
    score = pl.when(is_certain).then(linear.round()).otherwise(linear).alias("s")
    report = binm.report(loans, score, "y", time="date", every="1q")
    assert "Calibration error" in text(report, "diagnosis")
    (chart,) = charts(report)
    assert [line["label"] for line in chart["lines"]] == ["s since", "s before"]


def test_past_their_limit_curves_go_to_the_weakest_slices(loans, monkeypatch):
    monkeypatch.setattr(curves, "_MOST_CURVES", 2)
    report = binm.report(loans, "boosted", "y", slices=[("region", "channel")])
    page = data(report)
    names, (first, _) = page["table"]["names"], page["curves"]["slices"]
    assert (len(names), names[first]) == (13, "region=west, channel=partner")
    assert "2 of 12 slices have curves" in text(report, "curves")
