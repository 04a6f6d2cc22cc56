import html
import re
import shutil

import numpy as np
import polars as pl
import pytest

import polars_binmetrics as binm
from polars_binmetrics._study import wording

MARKUP = "</script><img src=x onerror=alert(1)>{{7*7}}"


def section(report, tmp_path, name="findings") -> str:
    report.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    body = page.split(f'<section id="{name}">')[1].split("</section>")[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", body)).split())


def test_findings_agree_with_the_audits(loans, tmp_path):
    models = ["forest", "boosted"]
    report = binm.report(loans, models, "y", baseline="linear", slices=[("region", "channel")])
    text = section(report, tmp_path)
    auc = loans.select(binm.score("boosted").ci("y")).item()
    assert (
        "boosted has an AUC of {value:.3f} (95% interval {ci_low:.3f} to {ci_high:.3f}): good, "
        "by a rule of thumb".format(**auc)
    ) in text
    assert "boosted wins" in text
    assert "forest is significantly better than the baseline, linear" in text
    assert "worse AUC than the rest: boosted on region=west, channel=partner" in text
    assert f"forest: {loans['forest'].null_count()} of 12,000 rows were left out" in text


def test_p_values_are_adjusted_across_models_and_metrics(tmp_path):
    # Recall is 40/50 against 28/50: significant as one of two tests, not as one of eighteen.
    scores = [0.9] * 40 + [0.1] * 60 + [0.9] * 28 + [0.1] * 72
    frame = pl.DataFrame(
        {"y": ([1] * 50 + [0] * 50) * 2, "g": ["a"] * 100 + ["b"] * 100}
        | dict.fromkeys("stu", scores)
    )
    assert "worse" in binm.gaps(frame, "s", "y", slices=["g"], metrics=["recall"])["verdict"]
    text = section(binm.report(frame, list("stu"), "y", slices=["g"]), tmp_path)
    assert "worse recall than the rest" not in text
    assert "There is no clear winner" in text


def test_a_model_does_not_lead_by_scoring_only_easy_rows(tmp_path):
    rng = np.random.default_rng(0)
    y, easy = rng.random((2, 4000)) < 0.5
    old = np.where(easy, rng.normal(size=4000) + 1.6 * y, np.nan)
    new = rng.normal(size=4000) + np.where(easy, 2.2, 0.2) * y
    frame = pl.DataFrame({"y": y, "old": old, "new": new}, nan_to_null=True)
    old_auc, new_auc = frame.select(binm.score(pl.col("old", "new")).roc_auc("y")).row(0)
    assert old_auc > new_auc
    text = section(binm.report(frame, ["old", "new"], "y"), tmp_path)
    assert "new wins" in text
    assert "on the rows that both scored" in text


def test_an_untested_pair_is_not_called_a_tie(tmp_path):
    frame = pl.DataFrame({"y": [0, 1] * 20, "perfect": [0.1, 0.9] * 20, "flat": 0.5})
    text = section(binm.report(frame, "perfect", "y", baseline="flat"), tmp_path)
    assert "perfect has the highest AUC, but it could not be tested against flat" in text
    assert "perfect could not be tested against the baseline" in text


def test_findings_name_their_threshold(loans, tmp_path):
    metrics = [binm.metric("recall", threshold=0.3)]
    text = section(binm.report(loans, "boosted", "y", slices=["region"], metrics=metrics), tmp_path)
    assert "checked at a threshold of 0.5 (the default)" in text


def test_a_computed_label_is_not_passed_off_as_its_column(loans):
    page = binm.report(loans, "boosted", pl.col("y") == 0)._repr_html_()
    assert "positive when a label computed from" in page


@pytest.mark.parametrize("scores", [["boosted"], ["boosted", "forest"]])
def test_a_baseline_needs_its_own_name(loans, scores):
    with pytest.raises(ValueError, match="both called 'boosted'; alias one"):
        binm.report(loans, scores, "y", baseline=pl.col("boosted").round(1))


def test_many_slices_are_counted_and_cut_short(tmp_path):
    report = binm.report(binm.demo_data(3000), "boosted", "y", slices=["date"], metrics=["recall"])
    assert "365 of 365 slices are too small to judge" in section(report, tmp_path)
    assert "leaves out 165 slices" in section(report, tmp_path, "slices")


def test_logits_are_not_treated_as_probabilities(loans, tmp_path):
    frame = loans.with_columns(logit=-pl.col("boosted").log())
    report = binm.report(frame, ["linear", "logit"], "y", slices=["region"])
    text = section(report, tmp_path)
    assert "not checked for logit" in text
    assert "worse than chance" in text
    assert "Not shown for logit" in section(report, tmp_path, "calibration")


def test_one_class_has_no_auc(loans, tmp_path):
    report = binm.report(loans.filter(y=0), ["linear", "boosted"], "y", slices=["region"])
    assert "linear has no AUC" in section(report, tmp_path)


def test_metric_with_its_own_options_has_its_own_column(loans, tmp_path):
    metrics = [binm.metric("recall", threshold=0.2), "mcc"]
    options = {"weight": "amount", "weight_kind": "sampling", "resamples": 20}
    report = binm.report(loans, "boosted", "y", metrics=metrics, **options)
    assert "recall (threshold=0.2)" in section(report, tmp_path, "slices")
    assert "Bootstrapped, with 20 resamples" in section(report, tmp_path, "method")
    assert report._repr_html_().startswith("<iframe")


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


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_page_works_in_a_browser(loans, tmp_path):
    from playwright.sync_api import sync_playwright

    frame = loans.rename({"boosted": MARKUP, "linear": "constructor"})
    frame = frame.with_columns(pl.col("region").replace("west", MARKUP))
    path = tmp_path / "report.html"
    binm.report(frame, MARKUP, "y", baseline="constructor", slices=["region"], title=MARKUP).save(
        path
    )
    problems, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width in (1200, 375):
            page = browser.new_page(viewport={"width": width, "height": 800})
            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-charts=drawn]")
            assert page.inner_text("h1") == MARKUP
            assert page.locator("img").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            charts = page.locator(".chart").all()
            assert len(charts) == 7
            assert all(chart.locator(".role-mark path").count() for chart in charts)

        for descending in (False, True):
            page.get_by_role("button", name="AUC").click()
            cells = page.locator("tbody td:nth-child(3)").all()
            aucs = [float(cell.get_attribute("data-value")) for cell in cells]
            assert aucs == sorted(aucs, reverse=descending)
        browser.close()
    assert problems == []
    assert set(requests) == {path.as_uri()}
