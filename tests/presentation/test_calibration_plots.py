"""The calibration plot's intervals and range, and the decision curve."""

import polars as pl
import pytest
import vl_convert
from scipy import stats

import polars_binmetrics as binm


def test_each_bin_has_wilsons_interval(loans):
    chart = binm.plot.calibration(loans, "boosted", "y", bins=[0.05, 0.3])
    assert chart.data["high"].to_list() == [0.05, 0.3, 1]
    for n, rate, *bounds in chart.data.select("n", "positive_rate", "ci_low", "ci_high").rows():
        right = stats.binomtest(round(n * rate), n).proportion_ci(method="wilson")
        assert bounds == pytest.approx(list(right))


def test_weights_narrow_the_bars_only_as_frequencies(loans):
    def bars(**options):
        return binm.plot.calibration(loans, "boosted", "y", **options).data["ci_low"].to_list()

    plain = bars()
    assert bars(weight=50) == bars(weight=50, weight_kind="sampling") == pytest.approx(plain)
    counted = bars(weight=50, weight_kind="frequency")
    assert all(high > low for high, low in zip(counted, plain, strict=True))


def test_small_probabilities_fill_the_chart(loans):
    rare = loans.with_columns(pl.col("boosted") / 20, y=pl.col("y") * (pl.row_index() % 20 == 0))
    chart = binm.plot.calibration(rare, "boosted", "y")
    assert chart.data.height == 10
    assert chart.to_dict()["layer"][2]["encoding"]["x"]["scale"]["domain"][1] <= 0.2


@pytest.mark.parametrize("by", [None, "channel"])
def test_the_decision_plot_draws_the_curve_and_both_references(loans, by):
    chart = binm.plot.decision(loans, ["linear", "boosted"], "y", by=by, thresholds=[0.1, 0.3])
    rows = loans if by is None else loans.filter(channel="branch")
    right = rows.select(binm.score("linear").decision_curve("y", thresholds=[0.1, 0.3])).item()
    assert chart.data.head(2).select(right.struct.fields).to_dicts() == right.to_list()
    assert "treat all" in vl_convert.vegalite_to_svg(chart.to_dict())
