"""What the report says."""

import numpy as np
import polars as pl
import pytest

import polars_binmetrics as binm
from polars_binmetrics import _wording as wording
from polars_binmetrics._report import gains
from tests.presentation.pages import charts, data, source, text

MODELS = ["linear", "forest", "boosted"]
MONTHLY = {"time": "date", "every": "1mo"}


def test_it_opens_with_the_verdict_and_the_diagnosis(loans):
    slices = [("region", "channel")]
    report = binm.report(loans, MODELS, "y", slices=slices)
    verdict, diagnosis = text(report, "verdict"), text(report, "diagnosis")
    auc = loans.select(binm.score("boosted").ci("y")).item()
    assert (
        "{value:.3f} AUC, good (95% interval {ci_low:.3f} to {ci_high:.3f})".format(**auc)
        in verdict
    )
    blind = loans.filter(region="west", channel="partner")
    linear, forest, boosted = blind.select(binm.score(pl.col(MODELS)).roc_auc("y")).row(0)
    assert "boosted wins overall" in verdict
    assert (
        f"But boosted is the worst model on region=west, channel=partner: its AUC there is "
        f"{boosted:.3f}, against {forest:.3f} for forest and {linear:.3f} for linear."
    ) in verdict
    faults = binm.diagnose(loans, MODELS, "y", slices=slices, min_harm=0)
    summaries = faults["summary"]
    for where, harm in faults["where", "harm"].rows():
        assert f"Share of the loss {wording.rounded_percent(harm)}" in diagnosis
        assert f"Where {where} Copy" in diagnosis
    assert "2 faults found" in diagnosis
    assert diagnosis.index(summaries[0]) < diagnosis.index(summaries[1])
    assert f"{blind.height} {blind.height / loans.height:.1%} of those scored" in diagnosis
    assert f"Does better there forest with {forest:.3f}" in diagnosis
    assert f"forest: {loans['forest'].null_count()} of 12,000 rows were left out" in diagnosis


def test_a_regression_is_drawn_beside_the_baseline(loans):
    report = binm.report(loans, "boosted", "y", baseline="forest", slices=[("region", "channel")])
    assert "boosted is significantly better than the baseline, forest" in text(report, "verdict")
    assert "But boosted loses on region=west, channel=partner" in text(report, "verdict")
    (chart,) = charts(report)
    assert [line["label"] for line in chart["lines"]] == [
        "boosted there",
        "forest (baseline) there",
    ]


def test_the_baseline_is_reported_alike_everywhere(loans):
    score = pl.when(pl.col("region") == "north").then("linear").otherwise("boosted").alias("s")
    report = binm.report(loans.head(4000), score, "y", baseline="boosted", slices=["region"])
    for section in ("diagnosis", "gaps"):
        assert "3 of 4 slices were not fully tested for gaps" in text(report, section)
    assert "Every slice was tested" not in text(report, "diagnosis")
    assert "3 of 4 slices are without a test of AUC against the baseline" in text(report, "gaps")
    assert "worse than baseline" in text(report, "verdict")
    assert "Overall, 1 model is worse" in text(report, "gaps")
    method = text(report, "method")
    assert (
        "AUC, at least 0.02; Recall, any; False-positive rate, any; AUC against the baseline, any"
        in method
    )
    assert "Observed over expected The number of positives, divided by" in method
    assert "Calibration slope Whether the scores are as sure as they should be" in method


def test_each_fault_is_drawn_on_all_of_its_rows(loans, monkeypatch):
    monkeypatch.setattr(gains, "MOST_GAINS", 0)
    linear, is_north = pl.col("linear"), pl.col("region") == "north"
    score = pl.when(is_north).then(linear / 2).otherwise((linear * 1.25).clip(0, 1))
    report = binm.report(loans, score, "y", slices=["region"])
    assert text(report, "diagnosis").count("was not measured: only the 0 most harmful") == 2
    regions = data(report)["curves"]["regions"]
    north = loans.filter(is_north).height
    sizes = sorted(sum(region["bins"]["weight_sum"]) for region in regions)
    assert sizes == [north, loans.height - north, loans.height]


def test_a_fault_in_a_range_is_drawn_and_one_of_missing_scores_is_not(loans):
    linear, is_large = pl.col("linear"), pl.col("amount") >= 10_000
    score = pl.when(pl.col("region") != "east").then(linear / (1 + 2 * is_large))
    page = binm.report(loans, score, "y", features=["amount", "region"])
    found = data(page)
    missing, in_range = sorted(found["faults"], key=lambda fault: fault["chart"] is not None)
    assert missing["chart"] is missing["slice"] is in_range["slice"] is None
    scored = loans.with_columns(score).drop_nulls("linear")
    rows = scored.filter(pl.sql_expr(in_range["where"]))
    assert rows.equals(scored.filter(is_large))
    sheets = [found["curves"]["regions"][side["sources"][0]] for side in in_range["sides"]]
    sizes = [sum(sheet["bins"]["weight_sum"]) for sheet in sheets]
    assert sizes == [rows.height, scored.height - rows.height]

    diagnosis, fix = text(page, "diagnosis"), binm.recalibrate(rows, "linear", "y")
    loss = fix.validation.row(0, named=True)
    assert (
        f"would cut their log loss by {1 - loss['after'] / loss['before']:.1%}: on held-out rows "
        "it goes from {before:.3f} to {after:.3f} (95% interval of the change {ci_low:.3f} to "
        "{ci_high:.3f})".format(**loss)
    ) in diagnosis
    assert "recalibration was not measured: a missing score cannot be corrected" in diagnosis


def test_p_values_are_adjusted_across_models_and_metrics():
    # Recall is 40/50 against 28/50: significant as one of two tests, not as one of eighteen.
    scores = [0.9] * 40 + [0.1] * 60 + [0.9] * 28 + [0.1] * 72
    frame = pl.DataFrame(
        {"y": ([1] * 50 + [0] * 50) * 2, "g": ["a"] * 100 + ["b"] * 100}
        | dict.fromkeys("stu", scores)
    )
    assert "worse" in binm.gaps(frame, "s", "y", slices=["g"], metrics=["recall"])["verdict"]
    report = binm.report(frame, list("stu"), "y", slices=["g"])
    assert "Recall 6 tests No gap" in text(report, "gaps")
    assert "There is no clear winner" in text(report, "verdict")


def test_a_model_does_not_lead_by_scoring_only_easy_rows():
    rng = np.random.default_rng(0)
    y, easy = rng.random((2, 4000)) < 0.5
    old = np.where(easy, rng.normal(size=4000) + 1.6 * y, np.nan)
    new = rng.normal(size=4000) + np.where(easy, 2.2, 0.2) * y
    frame = pl.DataFrame({"y": y, "old": old, "new": new}, nan_to_null=True)
    old_auc, new_auc = frame.select(binm.score(pl.col("old", "new")).roc_auc("y")).row(0)
    assert old_auc > new_auc
    verdict = text(binm.report(frame, ["old", "new"], "y"), "verdict")
    assert "new wins" in verdict
    assert "on the rows that both scored" in verdict


def test_an_untested_pair_is_not_called_a_tie():
    frame = pl.DataFrame({"y": [0, 1] * 20, "perfect": [0.1, 0.9] * 20, "flat": 0.5})
    verdict = text(binm.report(frame, "perfect", "y", baseline="flat"), "verdict")
    assert "perfect has the highest AUC, but it could not be tested against flat" in verdict
    assert "perfect could not be tested against the baseline" in verdict


def test_a_threshold_that_selects_nobody_gets_no_recall_test(loans):
    report = binm.report(loans, "boosted", "y", slices=["region"], threshold=1.5)
    gaps = text(report, "gaps")
    assert "were not tested for boosted: a threshold of 1.5 selects nobody" in gaps
    assert "checked" not in gaps
    assert [check["key"] for check in data(report)["table"]["checks"]] == ["roc_auc"]
    assert "across all 4 tests" in text(report, "method")


def test_slices_that_are_all_too_small_are_not_called_sound(loans):
    report = binm.report(loans.head(600), "linear", "y", slices=["date"], min_per_class=50)
    assert "Nothing could be tested in the slices" in text(report, "diagnosis")
    assert "Nothing could be tested." in text(report, "gaps")
    assert "No gap" not in text(report, "gaps")
    days = loans.head(600)["date"].n_unique()
    assert f"{days} of {days} slices are too small" in text(report, "gaps")


@pytest.mark.parametrize("score", [pl.col("linear").log(), (pl.col("linear") > 0.3).cast(pl.Int8)])
def test_a_model_with_nothing_to_test_is_not_cleared(loans, score):
    report = binm.report(loans.head(2000), score, "y", time="date", every="100y")
    assert "no fault" not in text(report, "verdict", "diagnosis").lower()
    assert "linear cannot be cleared: its scores are not probabilities" in text(report, "diagnosis")
    assert "No change could be tested for" in text(report, "time")


def test_a_model_with_few_rows_neither_leads_nor_picks_the_leader(loans):
    few = pl.when(pl.int_range(pl.len()) < 12).then("y")
    frame = loans.head(2000).with_columns(few=few, lucky=few.otherwise("linear"))
    report = binm.report(frame, ["few", "lucky", "boosted"], "y")
    assert "boosted has the highest AUC of the models with enough rows" in text(report, "verdict")
    assert "few not tested" in text(report, "verdict")
    assert "few cannot be cleared: it has under 10 rows of a class" in text(report, "diagnosis")
    assert "There is no verdict: few has too few" in text(binm.report(frame, "few", "y"), "verdict")


def test_frequency_weights_count_as_observations(loans):
    counted = loans.group_by("y", "region", pl.col("boosted").round(1)).len()
    options = {"weight": "len", "weight_kind": "frequency"}
    report = binm.report(counted, "boosted", "y", slices=["region"], **options)
    assert "1 model on 12,000 observations" in source(report)
    assert f"({loans.filter(region='west').height:,} observations;" in text(report, "gaps")


def test_a_computed_label_is_not_passed_off_as_its_column(loans):
    page = binm.report(loans.head(500), "boosted", pl.col("y") == 0)._repr_html_()
    assert page.startswith("<iframe")
    assert "positive when a label computed from" in page


@pytest.mark.parametrize(
    ("scores", "options", "complaint"),
    [
        (["boosted"], {"baseline": pl.col("boosted").round(1)}, "both called 'boosted'; alias one"),
        (MODELS, {"baseline": pl.col("boosted").round(1)}, "both called 'boosted'; alias one"),
        ("boosted", {"time": "date"}, "time and every go together"),
        ("boosted", {"every": "1w"}, "time and every go together"),
        ("boosted", {"reference": ("2025-01-01", "2025-02-01")}, "needs time and every"),
        ("boosted", {"reference": ("2020-01-01", "2021-01-01"), **MONTHLY}, "holds no rows"),
        ("boosted", {"min_labelled": 2}, "min_labelled"),
        ("boosted", {"favorable": "up"}, "favorable"),
        ("boosted", {"protected": ["race"]}, "race"),
        ("boosted", {"weight": "amount"}, "needs weight_kind"),
    ],
)
def test_bad_arguments_are_named(loans, scores, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        binm.report(loans, scores, "y", **options)


def test_logits_are_not_treated_as_probabilities(loans):
    frame = loans.head(2000).with_columns(logit=-pl.col("boosted").log())
    report = binm.report(frame, ["linear", "logit"], "y", slices=["region"], protected="channel")
    assert "worse than chance" in text(report, "verdict")
    assert "0.500 for guessing" in text(report, "diagnosis")
    assert "not tested for logit: scores outside [0, 1] need a threshold" in text(report, "gaps")
    assert "Adverse impact was not tested for logit" in text(report, "verdict")
    assert "not measured: these scores are not probabilities" in text(report, "diagnosis")
    assert "no impact ratios for logit" in text(report, "impact")
    assert "Calibration is not shown for logit" in text(report, "curves")


def test_the_gain_of_reversing_is_not_credited_to_another_fault(loans):
    diagnosis = text(binm.report(loans.head(2000), 1 - pl.col("forest"), "y"), "diagnosis")
    assert diagnosis.count("would cut their log loss") == diagnosis.count("reverse them first") == 1


def test_one_class_has_no_auc(loans):
    report = binm.report(loans.head(500).filter(y=0), ["linear", "boosted"], "y", slices=["region"])
    assert "There is no verdict: an AUC needs rows of both classes" in text(report, "verdict")


def test_a_metric_with_its_own_options_changes_only_its_column(loans):
    metrics = [binm.metric("recall", threshold=0.2), "mcc"]
    options = {"weight": "amount", "weight_kind": "sampling", "resamples": 20}
    report = binm.report(loans, "boosted", "y", slices=["region"], metrics=metrics, **options)
    assert "recall (threshold=0.2)" in [m["name"] for m in data(report)["table"]["metrics"]]
    assert "checked at a threshold of 0.5 (the default)" in text(report, "gaps")
    assert "Bootstrapped, with 20 resamples" in text(report, "method")


def test_impact_ratios_are_those_of_the_audit(loans):
    options = {"threshold": 0.15, "favorable": "low"}
    report = binm.report(loans, "linear", "y", slices=["region"], protected="channel", **options)
    impact = text(report, "impact")
    for said in (impact, text(report, "verdict")):
        assert "linear has an adverse impact on channel=partner." in said
    assert "a score below 0.15 for linear" in impact
    for row in binm.impact_ratios(loans, "linear", slices="channel", **options).to_dicts():
        assert f"{row['slice']} linear {row['ratio']:.3f}" in impact


def test_a_diagnosis_past_its_limit_is_left_out_with_the_reason(loans):
    frame = loans.head(3000).with_row_index("tick").with_columns(shop=pl.col("tick") % 40)
    report = binm.report(frame, "linear", "y", slices=["shop"], time="tick", every=1)
    assert "The diagnosis was left out: 41 slices in 3,000 periods" in text(report, "diagnosis")
    assert "no fault found" not in text(report, "verdict")
    assert "choose longer periods" in text(report, "time")


@pytest.mark.parametrize(
    ("auc", "text", "word"),
    [
        (0.9, "0.900", "excellent"),
        (0.8996, "0.8996", "good"),
        (0.7, "0.700", "fair"),
        (0.6, "0.600", "poor"),
        (0.59, "0.590", "fail"),
    ],
)
def test_auc_word_matches_the_digits_shown(auc, text, word):
    assert (wording.auc_text(auc), wording.auc_word(auc)) == (text, word)
