import json
import re

import polars as pl
import pytest
import vl_convert
from polars.testing import assert_frame_equal

import polars_binmetrics as binm

CHARTS = ["roc", "pr", "calibration", "thresholds", "confusion", "distribution"]
MODELS = ["linear", "forest", "boosted"]


def svg(chart) -> str:
    return vl_convert.vegalite_to_svg(chart.to_dict())


@pytest.mark.parametrize("name", CHARTS)
def test_awkward_names_are_drawn_as_text(loans, name):
    frame = loans.head(300).select(
        pl.col("linear").alias("a.b['c']"),
        pl.col("boosted").alias("constructor"),
        pl.col("y").alias("model"),
        pl.col("channel").replace("web", '</script>"x').alias("segment"),
    )
    chart = getattr(binm.plot, name)(frame, ["a.b['c']", "constructor"], "model", by="segment")
    drawn = svg(chart)
    assert "a.b['c']" in drawn
    assert "segment=partner" in drawn
    assert "NaN" not in drawn
    assert "</script>" not in chart.to_json()
    assert "tooltip" in chart.to_json()


@pytest.mark.parametrize("name", CHARTS)
def test_chart_stays_small_with_many_rows_and_segments(name):
    frame = binm.demo_data(30_000).with_columns(shop=pl.int_range(pl.len()) % 40)
    spec = getattr(binm.plot, name)(frame, MODELS, "y", by="shop").to_dict(validate=False)
    assert len(json.dumps(spec, indent=2, allow_nan=False)) < 1_000_000


def test_roc_holds_the_expression_points(loans):
    drawn = binm.plot.roc(loans, "boosted", "y", weight="amount", max_points=20).data
    curve = binm.score("boosted").roc_curve("y", weight="amount", max_points=20)
    expected = loans.select(curve).to_series().explode().struct.unnest()
    assert_frame_equal(drawn.select("fpr", "tpr"), expected.select("fpr", "tpr"))


def test_confusion_cells_are_where_they_belong():
    frame = pl.DataFrame({"s": [9] * 3 + [1] * 7, "y": list("abbaaabbbb")})
    data = binm.plot.confusion(frame, "s", "y", threshold=5, pos_label="a").data
    assert set(data.select("actual", "predicted", "count").rows()) == {
        ("positive", "positive", 1),
        ("negative", "positive", 2),
        ("positive", "negative", 3),
        ("negative", "negative", 4),
    }


def test_distribution_counts_every_row_once():
    scores = [float("-inf"), -2.0, -1.0, 0.0, 2.0, float("inf")]
    frame = pl.DataFrame({"s": scores, "y": [0, 0, 1, 0, 1, 1]})
    data = binm.plot.distribution(frame, "s", "y", bins=2).data
    assert set(data.select("class", "low", "count").rows()) == {
        ("negative", -2, 2),
        ("negative", 0, 1),
        ("positive", -2, 1),
        ("positive", 0, 2),
    }


def test_thresholds_draws_each_metric_under_its_name(loans):
    wanted = [binm.metric("recall", alias="model"), "fpr"]
    data = binm.plot.thresholds(loans, "boosted", "y", metrics=wanted, thresholds=[0.3]).data
    expected = loans.select(binm.score("boosted").metrics("y", wanted, threshold=0.3)).item()
    assert dict(data.select("metric", "value").rows()) == pytest.approx(expected)


def test_segment_without_a_curve_is_named():
    frame = pl.DataFrame({"s": [0.1, 0.9, 0.3], "y": [0, 1, 0], "g": ["a", "a", "b"]})
    assert "Not drawn (needs both classes): g=b" in svg(binm.plot.roc(frame, "s", "y", by="g"))


def test_bad_input_is_refused(loans):
    with pytest.raises(ValueError, match="segments of 'amount'"):
        binm.plot.roc(loans, "boosted", "y", by="amount")
    with pytest.raises(ValueError, match="did you mean 'boosted'"):
        binm.plot.pr(loans, "boostd", "y")
    with pytest.raises(ValueError, match="lacks the columns slice_by"):
        binm.plot.forest(loans)


def test_forest_draws_every_kind_of_result(loans):
    shared = {"metrics": ["roc_auc", "recall"], "slices": ["region"]}
    results = [
        binm.evaluate(loans, MODELS, "y", **shared),
        binm.evaluate(loans, MODELS, "y", confidence=0.9, **shared),
        binm.compare(loans, MODELS, "y", baseline="linear", **shared),
        binm.gaps(loans, MODELS, "y", **shared),
        binm.worst_slices(loans, "boosted", "y", features=["region", "channel"]),
    ]
    for result in results:
        assert "region=west" in svg(binm.plot.forest(result))
    assert "No slices to draw" in svg(binm.plot.forest(results[-1].clear()))


def test_forest_says_what_it_leaves_out(loans):
    result = binm.evaluate(loans, "boosted", "y", metrics=["recall"], slices=["date"])
    assert "Showing 60 of 366 slices" in binm.plot.forest(result).to_json()


def test_names_are_wrapped_whole_and_not_at_commas(loans):
    long = "a town whose name goes on " * 3 + "and ends"
    towns = pl.col("channel").replace({"web": long, "partner": "Paris, state=TX"})
    frame = loans.head(300).with_columns(town=towns)
    for chart in (
        binm.plot.roc(frame, "boosted", "y", by="town"),
        binm.plot.confusion(frame, "boosted", "y", by="town"),
        binm.plot.forest(binm.evaluate(frame, "boosted", "y", slices="town", metrics="recall")),
    ):
        lines = re.findall(r">([^<]+)</t", svg(chart))
        assert "town=Paris, state=TX" in lines
        assert f"town={long}" in " ".join(lines)
        assert f"town={long}" not in lines


def test_forest_draws_each_fault_beside_its_reference(loans):
    result = binm.diagnose(loans, ["forest", "boosted"], "y", slices=[("region", "channel")])
    chart = binm.plot.forest(result)
    assert "overall (calibration)" in svg(chart)
    assert "region=west, channel=partner (ranking)" in chart.to_json()
    assert '"field": "reference_value"' in json.dumps(
        chart.vconcat[0].layer[1].encoding.x.to_dict()
    )
    assert vl_convert.vegalite_to_png(binm.plot.forest(result.clear()).to_dict())
