import polars as pl
import pytest
import vl_convert

import polars_binmetrics as binm
from tests.questions.samples import WEEKLY, weeks, with_noise

ODD = 'a.b["c"] </script>'


def svg(chart):
    return vl_convert.vegalite_to_svg(chart.to_json())


def test_over_time_draws_every_period_and_says_what_it_lacks():
    frame = weeks(rows=9000, count=90).filter(pl.col("week") != 50).rename({"p": ODD})
    chart = binm.plot.over_time(binm.monitor(frame, ODD, reference=(0, 8), **WEEKLY))
    drawn = svg(chart)
    assert drawn.count('aria-roledescription="point"') == 89
    assert "1 period(s) without a value" in drawn and "</script>" not in chart.to_json()


def test_over_time_takes_over_5000_periods_and_names_the_slices_it_leaves_out():
    frame = weeks(rows=6000).with_columns(hour=pl.from_epoch(pl.row_index() * 3600))
    frame = frame.with_columns(pl.col("hour").dt.replace_time_zone("UTC"))
    with pytest.warns(UserWarning, match="too small"):
        hourly = binm.monitor(
            frame, "p", time="hour", every="1h", reference=("1970-01-01", "1970-01-09")
        )
    (rows,) = binm.plot.over_time(hourly).to_dict(validate=False)["datasets"].values()
    assert len(rows) == 6000
    sliced = binm.monitor(
        frame, "p", slices=["week"], time="hour", every="1y", reference=("1970-01-01", "1970-01-09")
    )
    assert "Showing 12 of 31 slices" in str(binm.plot.over_time(sliced).title.subtitle)


def test_over_time_draws_shifts():
    found = binm.change_points(with_noise(weeks(), pl.col("week") >= 20), "p", "y", **WEEKLY)
    assert "roc_auc: overall" in svg(binm.plot.over_time(found))
    assert "No changes to draw" in svg(binm.plot.over_time(found.clear()))
    with pytest.raises(ValueError, match=r"binm\.plot\.over_time"):
        binm.plot.forest(found)
    with pytest.raises(ValueError, match="lacks the columns period"):
        binm.plot.over_time(found.drop("period"))


def test_forest_keeps_a_short_label_on_one_line():
    frame = weeks(rows=200).with_columns(band=pl.lit("(0, 1]"))
    drawn = svg(
        binm.plot.forest(
            binm.evaluate(frame, "p", "y", metrics="brier", slices=[("band", "segment")])
        )
    )
    assert ">band=(0, 1], segment=a<" in drawn


def test_forest_draws_ratios_boards_and_calibration():
    loans = binm.demo_data(4000)
    impact = binm.impact_ratios(loans, "linear", slices=["channel"], threshold=0.15)
    assert "Favourable rate over the reference" in svg(binm.plot.forest(impact))
    board = binm.leaderboard(loans, ["linear", "boosted"], "y", slices=["channel"])
    drawn = svg(binm.plot.forest(board))
    assert "Difference from the leader" in drawn and "roc_auc: channel=web" in drawn
    ratios = binm.evaluate(loans, "forest", "y", metrics="observed_expected_ratio", slices=["date"])
    verdict = (
        pl.when(pl.col("value") < 0.2).then(pl.lit("overpredicts")).otherwise(pl.lit("calibrated"))
    )
    with_verdicts = ratios.with_columns(p_value=0.1, p_adjusted=0.1, verdict=verdict)
    drawn = svg(binm.plot.forest(with_verdicts))
    assert "1 is calibrated" in drawn and "overpredicts" in drawn
    assert "Periods are missing in between" in drawn
