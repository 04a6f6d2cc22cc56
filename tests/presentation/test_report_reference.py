"""What a reference, and labels that are still arriving, do to the report."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._report.evidence import Inquiry
from polars_binmetrics._study.arguments import Columns, Settings
from polars_binmetrics._study.periods import optional_time
from tests.presentation.pages import close_to, data, source, text

QUARTERLY = {"time": "date", "every": "1q"}
FEW = {"metrics": ["roc_auc"], "resamples": 20}
IS_LAST = pl.col("date").dt.quarter() == 4


@pytest.fixture(scope="module")
def rows(loans):
    return loans.gather_every(4)


def test_an_inquiry_has_the_tables_of_the_audits(rows):
    window = ("2025-01-01", "2025-07-01")
    timed = {"carried": optional_time(**QUARTERLY), "every": "1q", "searched": ["amount"]}
    columns = Columns("linear", "y", ["channel"], 1, None, None, None, baseline="forest", **timed)
    study = open_study("audit", rows, columns, Settings(["roc_auc"], None, 10, 20, 0, None), [])
    inquiry = Inquiry(study, 0.95, bootstrap=False, reference=window)
    options = {"reference": window, **QUARTERLY}
    estimates = binm.estimate(
        rows, "linear", "y", features="amount", slices="channel", **options, **FEW
    )
    assert_frame_equal(inquiry.estimates, estimates)
    assert_frame_equal(inquiry.drift, binm.drift(rows, features=["amount", "channel"], **options))
    assert Inquiry(study, 0.95, bootstrap=False).drift == "no reference was given"


def test_a_frame_as_reference_is_in_no_other_section(rows, tmp_path):
    rows.head(1500).write_parquet(path := tmp_path / "reference.parquet")
    audited = rows.tail(1500).with_columns(pl.col("amount") * 2, pl.col("y").shuffle(0))
    options = {"features": "amount", **FEW}
    report = binm.report(audited, "linear", "y", reference=path, **options)
    found, alone = data(report), data(binm.report(audited, "linear", "y", **options))
    (track,) = found["estimates"]["tracks"]
    assert found | {"estimates": None} == close_to(alone)
    expected = binm.estimate(audited, "linear", "y", reference=path, **options)
    for column in ("value", "ci_low", "ci_high", "reference_value", "realized", "verdict"):
        assert track[column] == close_to(expected[column].to_list())
    verdict = text(report, "verdict")
    assert "The labels contradict the estimate for linear overall (AUC)" in verdict
    assert "amount drifted from the reference" in verdict
    drift = binm.drift(audited, features="amount", reference=path)
    assert f"amount drifted {drift['value'].item():.3f}" in text(report, "drift")
    assert "No estimate can see a change in the link from inputs to label" in text(
        report, "estimates"
    )


def test_what_cannot_be_estimated_or_tested_says_so(rows):
    reference = rows.head(15).with_columns(pl.col("y").replace_strict({0: "paid", 1: "lost"}))
    audited = rows.tail(300).drop("y")
    report = binm.report(audited, "linear", "y", reference=reference, pos_label="lost")
    assert "<b>lost</b>" in source(report)
    verdict = text(report, "verdict")
    assert "There are no estimates: there are too few rows to recalibrate linear" in verdict
    assert "The audited rows have no labels yet" in verdict
    assert "Drift was not tested: no feature or slice column was given" in text(report, "drift")


def test_labels_that_are_short_only_beside_the_reference_get_a_caution(rows):
    audited = rows.tail(600).with_columns(pl.when(pl.row_index() % 2 == 0).then("y"))
    report = binm.report(audited, "linear", "y", reference=rows.head(600), **FEW)
    assert "look short of labels: at most 50% have one, where 100% are due" in text(
        report, "verdict"
    )
    assert data(report)["estimates"]["tracks"][0]["realized"] == [None]


@pytest.mark.parametrize("min_labelled", [None, 0])
def test_pending_periods_are_in_no_figure(rows, min_labelled):
    # Only the low scores' positives are known yet, which would drag down every metric.
    is_known = ~IS_LAST | ((pl.col("y") == 1) == (pl.col("boosted") < 0.3))
    frame = rows.with_columns(pl.when(is_known).then("y"))
    report = binm.report(frame, "boosted", "y", min_labelled=min_labelled, **QUARTERLY, **FEW)
    is_pending, verdict = min_labelled is None, text(report, "verdict")
    counted = frame.filter(~IS_LAST) if is_pending else frame
    assert f"{counted.select(binm.score('boosted').roc_auc('y')).item():.3f} AUC" in verdict
    assert ("1 period of 'date' (2025-10-01) is pending" in verdict) == is_pending
    assert ("no fault found" in verdict) == is_pending
    found = data(report)
    assert (found["timeline"]["overall"][0]["value"][-1] is None) == is_pending
    sheet = found["curves"]["models"][0]["overall"]
    assert sum(sheet["bins"]["weight_sum"]) == counted["y"].count()
